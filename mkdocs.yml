site_name: pyqmap
site_dir: build/site
theme:
  name: readthedocs
nav:
  - index.md
  - Using:
      - tutorial.md
      - method.md
      - fitting.md
      - variables.md
      - large-samples.md
      - learners.md
      - applying.md
      - tables.md
      - recipes.md
      - closure.md
      - jobs.md
      - command-line.md
      - cpp.md
      - intervals.md
      - differentiable.md
  - Reference:
      - api.md
      - accuracy.md
      - benchmarks.md
      - limits.md
      - file-format.md
  - Inside:
      - default-fit.md
      - tails.md
      - architecture.md
      - development.md
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
