site_name: pyqmap
site_dir: build/site
theme:
  name: readthedocs
nav:
  - tutorial.md
  - tables.md
  - closure.md
  - recipes.md
  - command-line.md
  - limits.md
  - file-format.md
  - development.md
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
