site_name: jaxsem
site_description: Why, and from which dimension on, king − man + woman ≈ queen
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn
hooks: [experiments/manual/hooks.py]
watch: [README.md, CHANGELOG.md, jaxsem]
extra_css: [style.css]

theme:
  name: material
  font: false  # The site asks nothing of another host.
  palette:
    primary: blue grey
    accent: deep orange
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - tables
  - pymdownx.arithmatex: {generic: true, inline_syntax: [dollar], block_syntax: [dollar]}
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search:
      separator: '[\s\-.,:()]+'
  - mkdocstrings:
      handlers:
        python:
          options:
            extensions: [experiments/manual/docstrings.py]
            docstring_options: {warn_missing_types: false, returns_multiple_items: false, returns_named_value: false}
            docstring_section_style: list
            filters: ["!^_", "^__call__$"]
            heading_level: 2
            line_length: 80
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_labels: false
            show_root_full_path: true
            show_root_heading: true
            show_source: false

nav:
  - Start:
      - Home: index.md
      - start.md
      - idea.md
      - choosing.md
      - reading-results.md
  - Tutorials:
      - A Monte Carlo study: tutorial-study.md
      - A trial of your own: tutorial-trial.md
      - A model of your own: tutorial-model.md
      - Trained against spectral: tutorial-training.md
      - A transformer: tutorial-transformer.md
      - Your own corpus: tutorial-corpus.md
      - A language model: tutorial-language-model.md
      - The shape of a concept: tutorial-geometry.md
  - Guides:
      - large-studies.md
      - training.md
  - Reference:
      - command-line.md
      - Commands and flags: commands.md
      - Python API:
          - Overview: python.md
          - api/studies.md
          - api/results.md
          - api/models.md
          - api/embeddings.md
          - api/training.md
          - api/theory.md
      - formats.md
      - limits.md
      - glossary.md
      - references.md
      - CHANGELOG.md
  - Evidence:
      - theory.md
      - claims.md
      - gallery.md
      - performance.md
  - For developers:
      - architecture.md
      - contributing.md
      - performance-notes.md
