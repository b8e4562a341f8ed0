# Publishes the live site. Once, under Settings > Pages, choose "GitHub Actions" as the source.
name: Site

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: site

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install collviz
        run: |
          pip install --no-deps torch --index-url https://download.pytorch.org/whl/cpu
          pip install ".[live]"
      # With its own copy of the runtime, and Node.js to run it, the site gets bytecode and starts much sooner.
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Fetch Pyodide
        run: |
          version=$(python -c 'from collviz.course.live.site import PYODIDE_VERSION; print(PYODIDE_VERSION)')
          curl --fail --location --retry 3 --output "$RUNNER_TEMP/pyodide.tar.bz2" \
            "https://github.com/pyodide/pyodide/releases/download/$version/pyodide-$version.tar.bz2"
          tar --extract --file "$RUNNER_TEMP/pyodide.tar.bz2" --directory "$RUNNER_TEMP"
      - name: Build the site
        run: >-
          collviz site --live -o collviz-site --pyodide "$RUNNER_TEMP/pyodide"
          --repository "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: collviz-site
      - uses: actions/upload-artifact@v4
        with:
          name: colab
          path: collviz-site/colab

  pages:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4

  # Colab opens notebooks from a repository, and not from a web site.
  colab:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: colab
          path: ${{ runner.temp }}/colab
      - name: Commit the copies to the branch colab
        run: |
          if git fetch --depth=1 origin colab; then
            git switch --create colab FETCH_HEAD
          else
            git switch --orphan colab
          fi
          cp "$RUNNER_TEMP"/colab/*.ipynb .
          git add -- *.ipynb
          git diff --cached --quiet && exit
          git -c user.name='github-actions[bot]' -c user.email='github-actions[bot]@users.noreply.github.com' \
            commit --message "Copy the lessons of $GITHUB_SHA for Colab"
          git push origin colab
