site_name: jaxga
theme:
  name: material
  font: false
use_directory_urls: false
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            show_root_heading: true
            show_source: false
            members_order: source
            heading_level: 3
markdown_extensions:
  - pymdownx.superfences
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Using it:
      - running.md
      - studies.md
      - spaces.md
      - objectives.md
      - external.md
      - pareto.md
      - illuminate.md
      - presets.md
      - operators.md
      - extending.md
      - step.md
      - checkpoints.md
      - gpu.md
      - scaling.md
      - coming-from.md
  - Background:
      - papers.md
      - performance.md
      - architecture.md
  - api.md
