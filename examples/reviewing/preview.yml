---
# Comments on each pull request with what it would do. Copy this to .github/workflows/, and set the two paths below.
# The environment `feast-preview` needs the variable COLLECTION, and the secret KUBECONFIG for the account in role.yaml.
name: Preview feature stores

# Never pull_request_target: a preview runs the pull request's code, with the store's passwords.
"on": pull_request

permissions:
  contents: read
  pull-requests: write

concurrency:
  group: feast-preview-${{ github.event.pull_request.number }}

jobs:
  preview:
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    environment: feast-preview
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the collection
        env:
          COLLECTION: ${{ vars.COLLECTION }}  # As ansible-galaxy takes it, such as git+URL,TAG.
        run: |
          pip install ansible-core
          ansible-galaxy collection install "$COLLECTION"
          pip install -r ~/.ansible/collections/ansible_collections/feastops/k8s/requirements.txt
      - name: Preview
        env:
          KUBECONFIG_TEXT: ${{ secrets.KUBECONFIG }}
          STORES: store.yaml
          FEATURES: features
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kubeconfig"
          (umask 077 && printenv KUBECONFIG_TEXT >"$KUBECONFIG")
          ansible-playbook feastops.k8s.deploy --check -e "featurestore_src=$STORES" \
            -e "featurestore_repository=$FEATURES" -e "featurestore_report=$RUNNER_TEMP/plan.md"
      - name: Comment, also if the preview has failed
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md"
