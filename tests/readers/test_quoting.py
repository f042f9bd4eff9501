"""Quotes, escapes, delimiters and encodings as real exports have them."""

import csv
import gzip
import io

import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.command import assert_one_line, run
from tests.helpers.requests import describe_with


@pytest.fixture(
    params=[Sizes(), Sizes(sniff_bytes=64, block_bytes=90, chunk_bytes=40)],
    ids=["whole", "in spans"],
)
def read(request, tmp_path):
    def describe(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return describe_with(request.param, tmp_path / "t", **options)

    return describe


def titles(odd, rows=400, delimiter="\t", end="\n"):
    lines = [delimiter.join([str(n), odd.get(n, "Title"), str(n % 90)]) for n in range(rows)]
    return "\n".join([delimiter.join(["id", "title", "min"]), *lines]) + end


@pytest.mark.parametrize("end", ["\n", ""])
@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize(
    "odd",
    [
        {5: '"Odd'},
        {398: '"Odd'},
        {50: '"Odd', 250: '"Odd', 399: '"Odd'},
        {50: '"Odd', 60: 'Pipe 2"'},
        {50: '"Odd', 350: 'Pipe 2"'},
        {3: '"Giliap" again', 50: '"Odd', 51: 'Pipe 2"'},
        {50: '"', 90: '"'},
    ],
    ids=str,
)
def test_a_quote_that_encloses_no_field_is_data(read, odd, delimiter, end):
    found = read(titles(odd, delimiter=delimiter, end=end))
    assert (found.rows, found["id"].count, found["min"].max) == (400, 400, 89)
    assert dict(found["title"].frequent()).keys() == {"Title", *odd.values()}
    assert len(found.notes) == 1 and f"from line {min(odd) + 2} on" in found.notes[0]


def test_quotes_around_two_lines_that_look_like_rows_are_pointed_out(read):
    content = titles({50: '"Odd', 51: 'Pipe 2"'})
    found = read(content)
    assert found.rows == 399 and "line 52" in found.notes[0] and "quote='none'" in found.notes[0]
    assert read(content, quote="none").rows == 400


@pytest.mark.parametrize(
    "field", ["a,b,c\n1,2,3\n" * 150, "roses, red\nviolets, blue\n" * 3, "line\n" * 300]
)
def test_a_field_of_many_lines_stays_one(read, field):
    assert read(f'id,text,n\n1,"{field}",2\n2,b,3\n', delimiter=",", header=1).rows == 2
    assert read(f'id,text\n1,"{field}"\n2,b\n', delimiter=",", header=1).rows == 2


@pytest.mark.parametrize("rest", ['"abc', '"abc,4\n5', '"abc\n'])
def test_a_file_that_is_cut_off_inside_quotes_is_an_error(read, rest):
    with pytest.raises(ValueError, match="ends inside the quoted field that starts on line 3"):
        read(f'a,b,c\n1,"x",2\n3,{rest}')


@pytest.mark.parametrize("above", [0, 200])
def test_backslash_escapes_are_recognised_wherever_they_first_come(read, above):
    plain = '0,"tee",1\n' * above
    found = read(f'id,size,n\n{plain}1,"pipe 2\\"",4\n2,"elbow",5\n3,"a \\"b\\" c\\\\",6\n')
    assert (found.rows, found["n"].max, found.notes) == (above + 3, 6, [])
    assert {'pipe 2"', 'a "b" c\\'} <= dict(found["size"].frequent()).keys()


def test_a_backslash_that_escapes_nothing_is_data(read):
    found = read('path,n\n"C:\\",1\nC:\\temp\\,2\n"\\\\host\\""x""",3\n')
    assert dict(found["path"].frequent()).keys() == {"C:\\", "C:\\temp\\", '\\\\host\\"x"'}


def test_escaped_delimiters_without_quotes(read):
    content = "name,n\nDoe\\, J,1\nRoe,2\n\\N,4\n"
    assert dict(read(content)["name"].frequent()).keys() == {"Doe, J", "Roe"}
    assert read(content)["name"].missing == 1
    with pytest.raises(ValueError, match="line 2 has 3 fields"):
        read(content, escape="none")
    assert read(content.replace("\\", "^"), escape="^")["name"].frequent(1) == [("Doe, J", 1)]


def test_single_quotes(read):
    found = read("'id','name','kg'\n1,'Doe, J',70\n2,'O''Hara',80\n3,'Poe, E',60\n")
    assert (list(found), found["name"].frequent(2)[1]) == (["id", "name", "kg"], ("O'Hara", 1))
    every = "id,name\n1,'a'\n2,'b'\n"
    assert read(every)["name"].frequent(1) == [("a", 1)] and "single quotes" in read(every).notes[0]
    assert read(every, quote="none")["name"].frequent(1) == [("'a'", 1)]


def test_apostrophes_are_no_quotes(read):
    found = read("id,name\n1,'90s\n2,rockin'\n3,'007\n4,O'Hara\n")
    assert found.rows == 4 and ("'90s", 1) in found["name"].frequent() and not found.notes


def test_a_row_with_a_field_too_many_is_never_shifted_in_silence(read):
    with pytest.raises(ValueError, match="line 3 has 5 fields"):
        read("item,price,qty,remark\ndesk,250,2,\nsofa,1,400,3,\nlamp,30,5,\n")
    found = read("item,price,qty,remark\ndesk,250,2,new\nsofa,1,400,3,\nlamp,30,5,old\n")
    assert "On line 3, an empty field too many" in found.notes[0]


@pytest.mark.parametrize("delimiter", ["\x01", "\x1f", "\0", "~", "þ", '"'])
def test_any_character_can_be_the_delimiter(read, delimiter):
    content = "".join(delimiter.join(row) + "\n" for row in ["xyz", "1a2", "3b4"])
    for encoding in ("utf-8", "cp1252"):
        assert read(content.encode(encoding), delimiter=delimiter)["z"].max == 4
    assert read(content, delimiter=f"\\x{ord(delimiter):02x}")["z"].max == 4


def test_hives_delimiter_is_found(read):
    assert len(read("1\x01a\x012.5\n2\x01b\x013.5\n3\x01c\x014.5\n")) == 3


@pytest.mark.parametrize(
    "options", [{"quote": "ab"}, {"escape": "é"}, {"quote": ",", "delimiter": ","}]
)
def test_bad_marks_are_refused(read, options):
    with pytest.raises(ValueError, match=r"one ASCII character|must differ"):
        read("a\n1\n", **options)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Zürich", "Besançon", "São Paulo"]),
        ("cp1252", ["é"]),
        ("cp1252", ["5 €", "“quoted”"]),
        ("cp1251", ["Москва", "Санкт-Петербург", "Новосибирск"]),
        ("koi8-r", ["Москва", "Санкт-Петербург", "Новосибирск"]),
        ("shift-jis", ["東京都の売上", "大阪府", "ソフトウェア"]),
        ("euc-jp", ["東京都の売上", "大阪府", "ソフトウェア"]),
        *((name, ["Zürich", "東京"]) for name in ("utf-16", "utf-16-le", "utf-32", "utf-32-be")),
    ],
)
@pytest.mark.parametrize("above", [0, 3000])
def test_encodings_are_found_wherever_the_first_odd_byte_is(read, encoding, words, above):
    content = "name;n\n" + "plain;1\n" * above + "".join(f"{word} x;2\n" for word in words)
    found = read(gzip.compress(content.encode(encoding)))
    assert {f"{word} x" for word in words} <= dict(found["name"].frequent()).keys()
    assert len(found.notes) == (0 if encoding.startswith("utf") else 1)


def test_text_in_two_encodings_is_an_error(read):
    with pytest.raises(ValueError, match=r"is not utf-8.*--encoding"):
        read("a,b\né,1\n".encode() + "é,2\n".encode("cp1252"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "start", ["a,b\n1,2\n3,", "a,b\n" + "1,2\n" * 99 + '3,"', '{"a": 1}\n{"a": "']
)
def test_a_row_beyond_the_limit_is_refused_with_its_line(tmp_path, start):
    (tmp_path / "t").write_bytes(start.encode() + b"x" * (65 << 20))
    line = start.count("\n") + 1
    assert_one_line(run("describe", tmp_path / "t"), f"line {line} is longer than 64 MiB")


def test_gzip_members_are_one_stream_and_damage_is_an_error(tmp_path):
    data = gzip.compress(b"x\n1\n") + gzip.compress(b"2\n" * 999)
    (tmp_path / "t").write_bytes(data)
    assert ogive.describe(tmp_path / "t").rows == 1000
    for damaged in (data[:-9], data[:-12] + bytes(12), data[:12] + b"\xff" * 9 + data[21:]):
        (tmp_path / "t").write_bytes(damaged)
        assert_one_line(run("describe", tmp_path / "t"), "t: ")


@pytest.mark.parametrize(
    "values",
    [
        ['{"dir": "C:\\\\tmp\\\\"}', "\\\\srv\\share", "\\srv\\share", "D:\\"],
        ["a, b \\\\", "ls"],
        ['echo \\"\nthen, stop', "ok"],
    ],
)
def test_a_file_that_is_well_formed_without_escapes_keeps_its_backslashes(read, values):
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text"), *enumerate(values)])
    found = read(text.getvalue())
    assert (dict(found["text"].frequent()), found.notes) == (dict.fromkeys(values, 1), [])


@pytest.mark.parametrize("rest", ['2,"cu', '2,"first line\nsecond, li', '"2","4'])
def test_a_small_file_that_is_cut_off_in_its_last_field_is_an_error(read, rest):
    with pytest.raises(ValueError, match="ends inside the quoted field that starts on line 3"):
        read(f'id,text\n1,"a, b"\n{rest}')


def test_an_exponent_is_no_sign_of_points_between_thousands(read):
    assert read("id;x\n1;1.5E-05\n2;1.250\n3;2.750\n")["x"].max == 2.75


@pytest.mark.parametrize("content", ['a,b\n1,x\n2,"\n3,"\n4,y\n', 'a,b\nx,1\n",2\n",3\ny,4\n'])
def test_ditto_marks_in_two_columns_get_a_note(read, content):
    assert "line 3 takes in lines that look like rows" in read(content).notes[0]
    assert read(content, quote="none").rows == 4
