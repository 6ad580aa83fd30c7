"""A report for reviewers, as a Markdown parser reads it."""

import re

from markdown_it import MarkdownIt

from ansible_collections.feastops.k8s.plugins.action.write_report import markdown


def tokens(text):
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)


def blocks(text):
    """The text of each code block, by its title. A title that comes again replaces the earlier one."""
    found = tokens(text)
    texts = [(it.type, it.content) for it in found if it.content]
    titles = (re.sub(r"<.*?>|\*", "", content).strip() for _type, content in texts)
    return {title: body for title, (type_, body) in zip(titles, texts[1:], strict=False) if type_ == "fence"}


def entries(text):
    """The same, with each block as a list of its entries, each on one line."""
    return {
        title: [" ".join(it.split()) for it in f"\n{body}".split("\n- ") if it] for title, body in blocks(text).items()
    }


def headings(text):
    return re.findall("^#+ (.*)", text, re.MULTILINE)


def report_of(result):
    return markdown(result, [], check_mode=False)
