"""The script of the `feast-init` container. Its text depends on the kind of source; values are arguments.

The kubelet rewrites a doubled dollar sign in a container's arguments, so the script must never hold one.
"""

from __future__ import annotations

import shlex

from .._data import digest
from .._spec.models.integrations import Git
from .._spec.store import FOLDER_DIR, Store
from .volumes import ARCHIVE, SCRATCH_DIR

COMMIT = "FEAST_COMMIT"
"""The variable with the commit that a release's pods check out."""

_REF = 7
"""The position of the ref among the arguments for git, in every version."""

_START = r"""set -euo pipefail
project_dir=$1 repo_dir=$2 scratch=$3 source=$4
shift 4
fail() { echo "feast-init: $*" >&2; exit 1; }
"""

# Two pods may share that claim for a while, and each needs a repository of its own.
_OFF_DEFAULT_CLAIM = r"""
mkdir -p "$scratch/${project_dir##*/}"
ln -sfn "$scratch/${project_dir##*/}" "$project_dir"
"""

_SET_ASIDE = r"""
# On a claim, the project may have come from another source. It may hold data, so it is set aside and not deleted.
marker=${project_dir%/*}/.${project_dir##*/}.source
if [[ -f $marker ]]; then
  previous=$(<"$marker")
elif [[ -d $project_dir/.git ]]; then
  previous=git
else
  previous=${source/#git/other}
fi
if [[ -d $project_dir && $previous != "$source" && -n $(ls -A "$project_dir") ]]; then
  aside=$project_dir.before-$(date -u +%Y%m%dT%H%M%S.%N)
  echo "The source has changed; moving the old project to $aside"
  rm -f "$repo_dir/feature_store.yaml" "$project_dir/feature_repo/feature_store.yaml"
  git config --file "$project_dir/.git/config" --remove-section remote.origin 2>/dev/null || true
  mv "$project_dir" "$aside"
fi
echo "$source" >"$marker"
"""

_SCAFFOLD = r"""
if [[ ! -d $repo_dir ]]; then
  echo "Creating Feast's demo project"
  if ! (cd "${project_dir%/*}" && feast init "$@"); then
    rm -rf "$repo_dir"
    fail "feast init failed; check feastProjectDir.init, and that the image has what its template needs"
  fi
fi
"""

_GIT_SETTINGS = r"""
# Sets $expanded to its argument with ${VAR} and $VAR taken from the environment. Nothing else is interpreted.
expand() {
  local rest=$1 pattern='^([^$]*)[$]([{]([A-Za-z_][A-Za-z0-9_]*)[}]|([A-Za-z_][A-Za-z0-9_]*))?' value
  expanded=
  while [[ $rest =~ $pattern ]]; do
    local whole=${BASH_REMATCH[0]} before=${BASH_REMATCH[1]} braced=${BASH_REMATCH[3]} bare=${BASH_REMATCH[4]}
    if [[ -n $braced$bare ]] && value=$(printenv "$braced$bare"); then
      expanded+=$before$value
    elif [[ -n $braced ]]; then
      fail "the git settings use the variable $braced, which is not set; add it to git.env or git.envFrom"
    else
      expanded+=$whole
    fi
    rest=${rest:${#whole}}
  done
  expanded+=$rest
}
expand "$1"; url=$expanded
expand "$2"; ref=$expanded
git=(git -C "$project_dir" -c 'safe.directory=*' -c init.defaultBranch=main)
for setting in "${@:3}"; do expand "$setting"; git+=(-c "$expanded"); done
commit() { "${git[@]}" rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
fetch() { "${git[@]}" fetch --quiet --force --prune --no-tags -- "$url" "$@"; }
"""

# Left to itself, git waits two minutes for a host that is out of reach, and for ever for one that says nothing.
_GIT_PATIENCE = r"""
export GIT_TERMINAL_PROMPT=0
mkdir -p "$project_dir"
git=("${git[0]}" -c http.lowSpeedLimit=1 -c http.lowSpeedTime=20 "${git[@]:1}")
listed=$(timeout 20 "${git[@]}" ls-remote -- "$url" HEAD "${ref#origin/}" "$ref" "$ref^{}") || {
  (($? != 124)) || fail "the repository did not answer within 20 s; check git.url, and that pods may reach its host"
  fail "the repository could not be fetched; check git.url and its credentials"
}
"""

_GIT_RESOLVE = r"""
report() { echo "feast-release: {\"commit\": \"$1\", \"moves\": $2}"; exit; }
offer() { while read -r id name; do [[ $name != "$1" ]] || report "$id" "$2"; done <<<"$listed"; }
if [[ -z $ref || $ref == HEAD ]]; then offer HEAD true; fi
offer "refs/heads/${ref#origin/}" true
offer "refs/tags/${ref#refs/tags/}^{}" false
offer "refs/tags/${ref#refs/tags/}" false
offer "refs/${ref#refs/}" true
if [[ $ref =~ ^[0-9a-f]{4,64}$ ]]; then
  "${git[@]}" init --quiet
  fetch '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*'
  if id=$(commit "$ref"); then report "$id" false; fi
fi
fail "the repository has no branch, tag or commit of that name; check git.ref"
"""

_GIT_CHECKOUT = r"""
# The URL is given to each command and never stored, as it may hold a token. The Go operator's clone has it.
echo "Fetching the feature repository"
export GIT_TERMINAL_PROMPT=0
mkdir -p "$project_dir"
"${git[@]}" init --quiet
"${git[@]}" config --remove-section remote.origin 2>/dev/null || true
fetch '+refs/heads/*:refs/remotes/origin/*' '+refs/tags/*:refs/tags/*' ||
  fail "the repository could not be fetched; check git.url and its credentials"
target=$(commit "refs/remotes/origin/${ref#origin/}" || commit "refs/tags/$ref" || true)
[[ -n $ref && $ref != HEAD ]] || target=
if [[ -z $target && $ref =~ ^[0-9a-f]{4,64}$ ]]; then target=$(commit "$ref" || true); fi
if [[ -z $target ]]; then
  fetch "${ref:-HEAD}" || fail "the repository has no branch, tag or commit of that name; check git.ref"
  target=$(commit FETCH_HEAD)
fi
# On a claim, Feast may have written to tracked data files. They stay until the commit changes, and are then kept aside.
if [[ $(commit HEAD || true) != "$target" || -e $project_dir/.git/feast-unfinished ]]; then
  touch "$project_dir/.git/feast-unfinished"
  aside=$project_dir.before-$(date -u +%Y%m%dT%H%M%S.%N)
  while IFS= read -r -d '' file; do
    [[ ${file##*/} != feature_store.yaml && -f $project_dir/$file ]] || continue
    echo "Keeping the changed file $file in $aside"
    mkdir -p "$aside/$(dirname "$file")"
    cp -p "$project_dir/$file" "$aside/$file"
  done < <("${git[@]}" ls-files -z --modified)
  "${git[@]}" checkout --quiet --force --detach "$target"
  rm "$project_dir/.git/feast-unfinished"
fi
echo "Checked out $target"
[[ -d $repo_dir ]] || fail "the repository has no folder ${repo_dir#"$project_dir"/}; set git.featureRepoPath"
"""

_PACKAGED = r"""
[[ -d $1 ]] || fail "the image has no folder $1; check packaged.featureRepoPath"
echo "Copying the packaged feature repository"
if [[ -d $repo_dir ]]; then chmod -R u+w "$repo_dir" || true; fi
rm -rf "$repo_dir"
mkdir -p "$repo_dir"
cp -RP --preserve=mode,timestamps "$1/." "$repo_dir"
chmod u+w "$repo_dir"
"""

_FOLDER = r"""
echo "Unpacking the feature repository"
rm -rf "$project_dir/feature_repo"
python3 -S -m zipfile --extract "$1" "$project_dir/feature_repo"
"""

# Git takes all further arguments for its settings, so these few values are in the text.
_HAS_PATH = r"""
[[ -d {folder} ]] || fail {message}
"""

_NO_REPOSITORY = r"""
mkdir -p "$repo_dir"
"""

_END = r"""
# The configuration holds passwords, so it stays off a claim. A pod whose project is on one has this folder.
config=$repo_dir/feature_store.yaml
rm -f "$config"
if [[ -d $scratch && -w $scratch ]]; then
  ln -s "$scratch/.feature_store.yaml" "$config"
  config=$scratch/.feature_store.yaml
fi
printf %s "$TMP_FEATURE_STORE_YAML_BASE64" | base64 -d >"$config"
# The pod's status then tells the version of Feast, which an image's tag may not.
if [[ -f /dev/termination-log ]]; then
  python3 -c 'from importlib.metadata import version; print(version("feast"))' >/dev/termination-log 2>/dev/null || true
fi
echo "The feature repository is ready"
"""


def init_arguments(store: Store) -> list[str]:
    """Return what follows `bash -c`: the script, its name, and its values."""
    source = store.source
    if source.git:
        ref = f"${{{COMMIT}}}" if store.release else source.git.ref
        script, kind, values = _GIT_SETTINGS + _GIT_PATIENCE + _GIT_CHECKOUT, "git", _git_values(source.git, ref)
    elif store.has_folder:
        script, kind, values = _FOLDER, "packaged", [f"{FOLDER_DIR}/{ARCHIVE}"]
    elif source.packaged:
        script, kind, values = _PACKAGED, "packaged", [source.packaged.feature_repo_path]
    else:
        minimal, template = source.init and source.init.minimal, source.init and source.init.template
        flags = ["-m"] if minimal else ["-t", template] if template else []
        script, kind, values = _SCAFFOLD, f"init-{digest(flags)}", [*flags, store.spec.feast_project]
    return _arguments(store, script + _path_checks(store) + _END, kind, values)


def _path_checks(store: Store) -> str:
    """Return the lines that fail if a folder of `extensions.python.paths` is missing from git or the image."""
    paths = () if store.has_folder else store.python.paths
    source, lines = "image" if store.source.packaged else "repository", ""
    for path in paths:
        message = f"the {source} has no folder {path}, as seen from the features; correct spec.extensions.python.paths"
        lines += _HAS_PATH.format(folder=shlex.quote(store.in_pod(path)), message=shlex.quote(message))
    return _for_kubelet(lines)


def at_ref(arguments: list[str], ref: str) -> list[str]:
    """Return the arguments of a container that fetches from git, for another ref.

    They are taken from the container, which alone may have the variables that they name.
    """
    return [*arguments[:_REF], _for_kubelet(_unquoted(ref)), *arguments[_REF + 1 :]]


def resolving(arguments: list[str], ref: str) -> list[str]:
    """Return those arguments so that they only print the ref's commit, and whether that can move."""
    return [_START + _GIT_SETTINGS + _GIT_PATIENCE + _GIT_RESOLVE, *at_ref(arguments, ref)[1:]]


def configuring_arguments(store: Store, repo_dir: str | None) -> list[str]:
    """Return the arguments that write `feature_store.yaml` into that empty folder. The spec's may have moved."""
    return _arguments(store, _NO_REPOSITORY + _END, "none", [], repo_dir)


def _arguments(store: Store, script: str, kind: str, values: list[str], repo_dir: str | None = None) -> list[str]:
    is_on_default_claim = store.has_default_claim and "offline" not in store.claims
    script = _START + _OFF_DEFAULT_CLAIM * is_on_default_claim + _SET_ASIDE + script
    folders = [store.project_dir, repo_dir or store.repo_dir, SCRATCH_DIR]
    return [script, "feast-init", *map(_for_kubelet, [*folders, kind, *values])]


def _for_kubelet(value: str) -> str:
    return value.replace("$$", "$$$$")


def _git_values(git: Git, ref: str) -> list[str]:
    """Return git's URL, ref and settings, without a shell's quotes.

    Under the Go operator these passed through a shell, so authors have quoted them for one.
    """
    settings = [f"""{key.replace('"', "")}={_unquoted(value)}""" for key, value in sorted(git.configs.items())]
    return [_unquoted(git.url), _unquoted(ref), *settings]


def _unquoted(value: str) -> str:
    quote = value[:1]
    return value[1:-1] if quote in ('"', "'") and value.endswith(quote) and value.count(quote) == 2 else value
