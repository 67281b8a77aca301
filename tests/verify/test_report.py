"""The page that `--report` writes."""

from html.parser import HTMLParser

import pytest
from support.command import command
from support.models import model_of, rand, saved

HOSTILE = '</td><script>alert("1")</script><img src=x>'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_stands_alone_and_keeps_names_as_text(tmp_path):
    model = model_of("(float[1,16,4,4] x) => (y) { a = Conv(x, w) y = Tanh(a) }", w=rand(16, 16, 1, 1))
    model.graph.node[1].name = model.graph.node[1].output[0] = model.graph.output[0].name = HOSTILE
    assert command("convert", saved(model, tmp_path), "--report", tmp_path / "r.html").status == 0
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert HOSTILE in page.texts and f"Tanh {HOSTILE}" in page.texts and not {"script", "img"} & set(page.tags)
    assert all(address.startswith("#") for address in page.addresses)
    assert page.tags.count("circle") == page.tags.count("rect") == 2
    assert "lower_activation" in page.texts


def test_files_that_exist_get_a_page_too_even_without_a_manifest(tmp_path):
    model = saved(model_of("(float[1,16,4] x) => (y) { y = Tanh(x) }"), tmp_path)
    (tmp_path / "model.ncnn.param").write_text("7767517\n2 2\nInput in0 0 1 in0\nSigmoid odd_one 1 1 in0 out0\n")
    (tmp_path / "model.ncnn.bin").touch()
    assert command("verify", model, "--report", tmp_path / "r.html").status == 3
    page = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert "odd_one" in page.texts and "Rules that fired" not in page.texts


@pytest.mark.parametrize("name", ["model.onnx", "model.ncnn.bin", "model.ncnn.json", "model_ncnn.py"])
def test_the_report_replaces_nothing_that_is_verified(name, tmp_path):
    command("convert", model := saved(model_of("(float[1,16] x) => (y) { y = Relu(x) }"), tmp_path))
    before = (tmp_path / name).read_bytes()
    assert "it would replace" in command("verify", model, "--report", tmp_path / name).text
    assert (tmp_path / name).read_bytes() == before
