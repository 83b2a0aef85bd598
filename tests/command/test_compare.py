"""eigenport compare, and what bench records for it."""

import gzip
import json
import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support import refused, run, run_spoiled

RELEASED = Path(__file__).with_name("results-0.1.0.jsonl.gz")
# 1000 GB/s and 10 TFLOP/s: a byte takes 1e-9 ms, and a flop 1e-10 ms.
CEILINGS = {"format": 1, "ceiling_gb_per_s": 1000, "ceiling_tflop_per_s": 10}


def result(op="eig", n=1000, ms=1, **more):
    keys = {"op": op, "device": "card", "type": "d", "n": n, "seconds": ms and ms / 1e3}
    return {**keys, "passed": True, **CEILINGS, **more}


def save(name, *results):
    Path(name).write_text("".join(json.dumps(r) + "\n" for r in results))


def table(text, title="cases"):
    """Each row's words, by its name."""
    block = next(part for part in text.split("\n\n") if part.startswith(title))
    lines = (line.split("|") for line in block.splitlines()[1:])
    return {name.strip(): " ".join(" ".join(cells).split()) for name, *cells in lines}


def compare(*machines, title="cases"):
    for i, results in enumerate(machines):
        save(f"{i}.json", *results)
    return table(run(["compare", *(f"{i}.json" for i in range(len(machines)))]).stdout, title)


def test_bench_records_the_machine_and_compare_reads_it():
    line = "bench eig gemm --n 40 --type d,c --json --profile --repeat 1"
    Path("a").write_text(run(line).stdout)
    Path("b").write_text(run(f"{line} --tune leaf_width=8 --reduction two-stage").stdout)
    for row in map(json.loads, Path("b").read_text().splitlines()):
        assert (row["format"], row["driver"], row["tune"]) == (1, None, {"leaf_width": 8})
        assert row["ceiling_gb_per_s"] > 0 and row["ceiling_tflop_per_s"] > 0
        assert row["system"].startswith("Linux")
    text = run("compare a b").stdout
    assert "run with   two-stage, leaf_width=8" in text
    assert "the geometric mean of 4 cases" in text
    assert all(words.count("%") == 2 for words in table(text).values())
    assert "%" in table(text, "stages")["band"] and "chase" in table(text, "operators")


def test_a_wrong_product_gives_no_ceiling():
    row = json.loads(run_spoiled("bench copy --n 8 --json --repeat 1", "gemm", 0, "nan").stdout)
    assert row["ceiling_tflop_per_s"] is None and row["ceiling_gb_per_s"] > 0


def test_ratios_and_their_mean():
    a = [result("new", 1, 8), result("new", 2, 1)]
    b = [result("new", 2, 2), result("new", 1, 1)]
    assert compare(a, b) == {"new d n=1": "8.00 1.00 8.00", "new d n=2": "1.00 2.00 0.500"}
    assert "B runs at 2.00 times the speed of A" in run("compare 0.json 1.json").stdout


@pytest.mark.parametrize(
    ("case", "share"),
    [
        (result("symv", gb_per_s=250), "25% mem"),
        (result("gemm", k=1000, tflop_per_s=2), "20% gemm"),
        (result("syr2k", k=8, tflop_per_s=0.016, ms=0.1), "8.1% mem"),  # 8 (n² + 2 n k) bytes
        (result("iccg", entries=8000, iterations=500), "12% mem"),  # 24 entries + 48 n bytes each
        (result("gemm", k=1000, tflop_per_s=2, ceiling_tflop_per_s=None), ""),
        # Bytes: 8 (4 n² + n³/6). Flops: (1/3 + 1 + 4/3 + 2 + 1) n³.
        (result(ms=10, reduction="one-stage"), "19% mem"),
        (result(ms=1, reduction="two-stage"), "93% gemm"),  # 32 n² bytes, and 9 n³ flops
        (result("eig-values", ms=10, standard=True), "13% mem"),
        (result("eig-batch", n=100, k=1000, ms=10), "10% gemm"),  # 32 n² bytes, 7 n³ flops each
    ],
)
def test_share_of_the_ceiling_that_binds(case, share):
    (words,) = compare([case]).values()
    assert " ".join(words.split()[1:]) == share


def test_stages_line_up_across_reductions():
    one = result(type="z", stage_seconds={"tridiagonalize": 1e-2, "back-transform": 2e-3})
    two = result(type="z", stage_seconds={"band": 1e-3, "chase": 1e-3, "back-transform": 1e-3})
    assert list(compare([one], [two], title="stages").items())[1:] == [
        ("tridiagonalize", "10.0 27% mem -"),
        ("band", "- 1.00 53% gemm"),
        ("chase", "- 1.00"),
        ("back-transform", "2.00 40% gemm 1.00 2.00 80% gemm"),
    ]


def test_failed_unmatched_and_repeated_cases_all_show():
    a = [result("x", n) for n in (1, 2, 3, 3)]
    b = [result("x", 1, None, passed=False, failure="no memory"), result("x", 2, passed=False)]
    assert compare(a, [*b, result("x", 4)]) == {
        "x d n=1": "1.00 FAILED B: no memory",
        "x d n=2": "1.00 FAILED B: a result failed its check",
        "x d n=3": "1.00 not run",
        "x d n=4": "not run 1.00",
        "x d n=3 #2": "1.00 not run",
    }
    assert "B has no passed case in common" in run("compare 0.json 1.json --html p.html").stdout
    page = Path("p.html").read_text()
    assert (page.count("FAILED"), page.count(">not run<")) == (2, 3)


def test_only_like_cases_match():
    others = [{"k": 5}, {"type": "s"}, {"trans": True}, {"host": True}, {"standard": True}]
    others += [{"matrix": "m"}, {"portable": True}, {"tune": {"a": 1}}, {"plugin": "p.so"}]
    others += [{"upper": True}, {"problem": 2}, {"problem": 3}, {"spectrum": "graded"}]
    found = compare([result("x", **more) for more in [*others, {}]], [result("x", portable=True)])
    assert len(found) == len(others) + 1
    assert [name for name, words in found.items() if "not run" not in words] == ["x d n=1000"]


def test_joined_files_are_split_by_device():
    both = [result("x", device="one"), result("x", ms=4, device="two")]
    assert compare(both) == {"x d n=1000": "1.00 4.00 0.250"}


def test_the_released_results_open_whole():
    text = run(["compare", RELEASED, RELEASED, "--html", "p.html"]).stdout
    assert len(table(text)) == 136
    assert "the geometric mean of 136 cases, from 1.00 to 1.00" in text
    assert "2998 GB/s (from its cases)" in text and "d 57.5 TFLOP/s" in text
    assert table(text, "stages")["band"].startswith("344 53% mem")  # at n = 16384


RESULTS = [result(), result("symv", gb_per_s=1, device="card")]
LINES = "".join(json.dumps(r) + "\n" for r in RESULTS)


@pytest.mark.parametrize(
    "text",
    [
        LINES.replace("\n", "\r\n"),
        LINES.replace("\n", "\r"),
        LINES.replace("\n", " \n\n\t").strip(),
        "".join("\ufeff" + line for line in LINES.splitlines(keepends=True)),
        json.dumps(RESULTS, indent=2),
        "\n".join(json.dumps({**r, "later": [1]}, indent=2, sort_keys=True) for r in RESULTS),
        LINES.replace('"n": 1000', '"n": 1e3'),
        "# one\r" + LINES.replace("\n", " // two {\n# three\n").strip(),
        LINES.replace("eig", "EIG").replace("symv", "Symv").replace('"d"', '"D"'),
    ],
    ids=["crlf", "cr", "blanks", "marks", "array", "pretty", "exponent", "comments", "case"],
)
def test_files_as_editors_and_jq_leave_them(text):
    Path("a").write_text(LINES)
    clean = run("compare a").stdout
    Path("a").write_bytes(text.encode())
    assert run("compare a").stdout == clean


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b" \n", "holds no results"),
        (LINES.encode("utf-16"), "UTF-16"),
        (LINES.encode("utf-16-le"), "UTF-16"),
        (gzip.compress(LINES.encode())[:-20], "unexpected end of file"),
        (b"eigenport 0.1.0 on cpu\n", "line 1: this is not JSON"),
        ((LINES + LINES[:40] + "\n" + LINES).encode(), "line 3: the JSON that starts here"),
        (LINES[:-9].encode(), "line 2: the JSON that starts here"),
        (b"\n\n[{}]", "item 1 of the array at line 3: not a result of"),
        ({"format": 2, "op": None}, "line 1: this is format 2"),
        ({"device": None}, 'no "device"'),
        ({"seconds": "1"}, '"seconds" must be'),
        ({"seconds": -1}, '"seconds" must be'),
        ({"n": 1.5}, '"n" must be'),
        ({"type": "q"}, '"type" must be'),
        ({"op": "x" * 1025}, "at most 1024 bytes"),
        ({"stage_seconds": {"band": None}}, '"stage_seconds" must be'),
        ({"operators": [1]}, '"operators" must be'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_leaves_the_old_page(content, phrase):
    is_bytes = isinstance(content, bytes)
    Path("bad").write_bytes(content if is_bytes else json.dumps(result() | content).encode())
    save("good", result())
    Path("p.html").write_text("old")
    refused("compare good bad --html p.html", "bad", phrase)
    assert Path("p.html").read_text() == "old"


def test_usage_and_limits():
    save("a", result())
    assert run("compare --help").stdout.startswith("Usage: eigenport compare")
    refused("compare", "name the files")
    refused("compare a absent", "absent: No such file")
    refused("compare .", "Is a directory")
    refused("compare a --html a", "would replace an input")
    refused("compare --html b.json a", "the name of the page")
    refused("compare" + " a" * 9, "at most 8 machines")
    Path("long").write_bytes(LINES.encode().ljust(2**24 + 1))
    refused("compare long", "at most 16 MiB")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_names_stay_text():
    def page(name):
        keys = dict.fromkeys(("op", "device", "libraries", "matrix", "plugin"), name)
        keys |= {"stage_seconds": {name: 1}, "operators": [{"name": name, "seconds": 1}]}
        failed = result(n=3, passed=False, failure=name, **keys)
        save("a", result(n=1, **keys), result(n=2, ms=5, **keys), failed)
        assert "\x1b" not in run("compare a a --html p.html").stdout
        return Page("p.html")

    name = "</title><script src='x'>\"' onload='&amp;%s λ"
    plain, odd = page("plain"), page(name + "\x1b")
    assert (odd.tags, odd.attributes) == (plain.tags, plain.attributes)
    assert odd.text == plain.text.replace("plain", name + "?")
    assert {"svg", "polyline", "circle", "rect", "table"} <= plain.tags
    assert "script" not in plain.tags and not {"src", "href"} & plain.attributes
    assert not re.search(r"url\(|@import|\bnan\b|\binf\b", Path("p.html").read_text())
