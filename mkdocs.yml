site_name: onnxlab
strict: true
theme:
  name: readthedocs
  navigation_depth: 2
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
extra_css: [style.css]
markdown_extensions: [{toc: {permalink: true}}]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            filters: ["!^_"]
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_if_no_docstring: true
            show_labels: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - How to: how-to.md
  - Topics:
      - explorer.md
      - models.md
      - types.md
      - transforms.md
      - diff.md
      - running.md
      - devices.md
      - profiling.md
      - precision.md
      - autocast.md
      - language-models.md
      - cli.md
  - Reference:
      - api.md
      - limits.md
      - benchmarks.md
  - Contributing:
      - architecture.md
      - development.md
