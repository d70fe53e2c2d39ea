site_name: pyqmap
site_dir: build/site
theme:
  name: readthedocs
nav:
  - index.md
  - Guide:
      - tutorial.md
      - fitting.md
      - checking.md
      - uncertainties.md
      - applying.md
      - tag-and-probe.md
      - pitfalls.md
  - Method:
      - method.md
      - default-fit.md
      - learners.md
      - tails.md
      - beyond.md
      - replicas.md
      - closure.md
      - accuracy.md
  - Reference:
      - api.md
      - command-line.md
      - jobs.md
      - files.md
      - tables.md
      - variables.md
      - reports.md
      - large-samples.md
      - recipes.md
      - cpp.md
      - backends.md
      - intervals.md
      - differentiable.md
      - benchmarks.md
      - limits.md
      - file-format.md
      - architecture.md
      - development.md
plugins:
  - search
  - mkdocstrings:  # reads the sources, so pyqmap need not be installed
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_root_heading: true
            show_source: false
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
