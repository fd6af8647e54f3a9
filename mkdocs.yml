site_name: tegraph
site_description: Causal graphs and key drivers from time series, by transfer entropy
strict: true
use_directory_urls: false

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - tables
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src, plugins]
          options:
            docstring_style: numpy
            docstring_options:
              warnings: false
            heading_level: 3
            members_order: source
            show_bases: false
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            separate_signature: true

nav:
  - Start:
      - index.md
      - tutorial.md
      - choosing.md
      - results.md
      - examples.md
  - Using it:
      - formats.md
      - data.md
      - analyses.md
      - plots.md
      - files.md
      - scaling.md
      - idtxl.md
      - limits.md
  - Methods:
      - adjusting.md
      - same-step.md
      - estimators.md
      - gam.md
      - agm.md
  - Evidence:
      - benchmarks.md
      - agm-benchmarks.md
      - calibration.md
      - real-data.md
      - papers.md
  - Reference:
      - api.md
      - plugins.md
      - pruners.md
      - architecture.md
