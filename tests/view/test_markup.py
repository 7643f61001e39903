from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from anchors_widget.view.markup import Html, tag, to_html


class Parsed(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), {}, ""
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.tags.add(name)
        self.attributes.update(attributes)

    def handle_data(self, data):
        self.text += data


@given(st.text("<>&\"'$\\/[]*`\n;#ab é"))
def test_any_text_comes_back_as_the_same_text(text):
    parsed = Parsed(to_html(tag("p", text, title=text)))
    assert parsed.text == text
    assert parsed.attributes.get("title", "") == text
    assert parsed.tags <= {"p", "span"}


def test_only_marked_strings_are_markup():
    written = to_html(tag("p", Html("<br>"), ["<br>", tag("b", "x")]))
    assert written == "<p><br>&lt;br&gt;<b>x</b></p>"


def test_no_maths_delimiter_shares_an_element_with_other_text():
    assert to_html(tag("p", r"$a\(")) == r"<p><span>$</span>a<span>\</span>(</p>"


def test_nothing_is_left_for_a_markdown_renderer_to_read():
    assert not set(to_html(tag("p", "a\r\n\r\n[b](c) *d* `e`"))) & set("\r\n[*`")


def test_attribute_names_are_spelled_as_in_html_and_absent_ones_are_left_out():
    written = to_html(tag("img", class_="a", aria_hidden="true", style=None, alt=""))
    assert written == '<img class="a" aria-hidden="true" alt="">'
