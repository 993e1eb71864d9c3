"""A view, fed in random batches, equals its SELECT run once on a table of the same rows."""

import random

import pytest

ROWS = 240
NUMERICS = ["0", "1.0", "1.00", "-2.5", "0.001", "123456789012345678901234567890.12"]
# Sums of these are exact, so their order cannot matter.
FLOATS = ["0", "-0", "1.5", "-2.25", "1024"]
UNUSUAL_NUMBERS = ["NaN", "Infinity", "-Infinity"]
TIMES = ["2026-01-01 10:00", "1960-06-01 00:00:00.5", "infinity", "-infinity"]

SAMPLES = {
    "smallint": ["0", "7", "-32768", "32767"],
    "integer": ["0", "7", "-2147483648", "2147483647"],
    "bigint": ["0", "7", "-9223372036854775808", "9223372036854775807"],
    "numeric": NUMERICS,
    "real": FLOATS,
    "double precision": FLOATS,
    "money": ["0", "1.25", "-300"],
    "boolean": ["t", "f"],
    "text": ["", "a", "B", "é", "long" * 1000],
    "character": ["a", "b"],
    "bytea": ["", "\\x00ff", "\\x61"],
    "bit": ["0", "1"],
    "date": TIMES,
    "timestamp without time zone": TIMES,
    "timestamp with time zone": TIMES,
    "time without time zone": ["00:00", "12:30:01.5", "24:00"],
    "time with time zone": ["00:00+02", "12:30-05"],
    "interval": ["0", "1 day 2 hours", "-3 months", "0.000007 seconds"],
    "oid": ["0", "4294967295", "12"],
    "tid": ["(0,1)", "(7,3)"],
    "xid8": ["3", "18446744073709551615"],
    "pg_lsn": ["0/1", "FF/0"],
    "inet": ["10.0.0.1", "::1", "10.0.0.0/8"],
    "integer[]": ["{1,2}", "{1,NULL}", "{-4,0}"],
    "mood": ["sad", "fine", "glad"],
    "int4range": ["[1,10)", "[3,20)", "(,8)"],
    "int4multirange": ["{[1,5),[7,9)}", "{[2,8)}"],
}
INSTANCES = {
    '"any"': "text",
    "anyelement": "integer",
    "anynonarray": "integer",
    "anyarray": "integer[]",
    "anyenum": "mood",
    "anyrange": "int4range",
    "anymultirange": "int4multirange",
}
# These have a combine function from PostgreSQL 16 on, but work in any version.
COLLECTORS = ("array_agg", "string_agg")


def draw(generator, values, rows=ROWS):
    return [None if generator.random() < 0.2 else generator.choice(values) for _ in range(rows)]


def rows_as_text(db, query):
    fields = "SELECT key || ' = ' || quote_nullable(value) FROM json_each_text(to_json(r))"
    return sorted(db.column(f"SELECT ARRAY({fields}) FROM ({query}) r"))


def compare(db, columns, rows, queries, seed=1):
    """Each query reads {source}. Its rows are compared as text, so every digit counts."""
    generator = random.Random(seed)
    db.execute(f"CREATE STREAM stream ({columns})")
    db.execute(f"CREATE TABLE plain ({columns}, arrival serial)")
    for i, query in enumerate(queries):
        db.execute(f"CREATE CONTINUOUS VIEW v{i} AS {query.format(source='stream')}")
    while rows:
        size = generator.choice([1, 2, 10, 60])
        batch, rows = rows[:size], rows[size:]
        db.insert("stream", batch)
        db.insert("plain", batch)
        for i in range(len(queries)):
            db.catch_up(f"v{i}")

    assert db.rows("SELECT name, error FROM streaming.dead_letters") == []
    for i, query in enumerate(queries):
        plain = query.format(source="(SELECT * FROM plain ORDER BY arrival) ordered")
        expected = rows_as_text(db, plain)
        assert expected
        assert rows_as_text(db, f"TABLE v{i}") == expected


def built_in_calls(db):
    columns = {name: f"c{i}" for i, name in enumerate(SAMPLES)}
    aggregates = db.rows(
        """SELECT proname, proargtypes::regtype[]::text[]
           FROM pg_aggregate JOIN pg_proc ON oid = aggfnoid
           WHERE (aggcombinefn <> 0 OR proname IN %s)
             AND prorettype <> 'record'::regtype  -- no column can hold that
           ORDER BY oid""",
        [COLLECTORS],
    )
    for name, types in aggregates:
        arguments = [columns[INSTANCES.get(type_name, type_name)] for type_name in types]
        condition = ""
        if name == "string_agg":
            arguments[1] = "', '"
        elif name == "array_agg":
            condition = f" FILTER (WHERE {arguments[0]} IS NOT NULL)"
        elif len(arguments) == 2:
            arguments[1] = "id::float8"
        yield f"{name}({', '.join(arguments) or '*'}){condition}"


@pytest.mark.parametrize("unusual", [[], UNUSUAL_NUMBERS], ids=["finite", "NaN"])
def test_every_built_in_aggregate(db, unusual):
    db.execute("CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad')")
    generator = random.Random(7)
    samples = dict(SAMPLES)
    for name in ("numeric", "real", "double precision"):
        samples[name] = samples[name] * 3 + unusual
    # Groups of one row, of a few and of many.
    keys = draw(generator, [*range(40), *[0] * 40])
    data = [draw(generator, values) for values in samples.values()]
    rows = list(zip(range(ROWS), keys, *data, strict=True))
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(SAMPLES))
    calls = [f'{call} AS "{i} {call[:40]}"' for i, call in enumerate(built_in_calls(db))]
    assert len(calls) > 120

    lists = [", ".join(calls[i::2]) for i in range(2)]
    queries = [f"SELECT k, {some} FROM {{source}} GROUP BY k" for some in lists]
    queries += [f"SELECT {some} FROM {{source}}" for some in lists]
    compare(db, f"id int, k int, {columns}", rows, queries)


def test_keys_are_equal_as_group_by_has_them(db):
    db.execute(
        """CREATE COLLATION caseless
           (provider = icu, locale = 'und-u-ks-level2', deterministic = false)"""
    )
    db.execute("CREATE TYPE pair AS (a numeric, b text); CREATE DOMAIN code AS varchar(5)")
    generator = random.Random(3)
    noise = generator.randbytes(20000).hex()
    keys = {
        "numeric": [*NUMERICS, "NaN"],
        "float8": [*FLOATS, "NaN"],
        "text": [noise + "a", noise + "b", "x" * 100000, ""],
        "text COLLATE caseless": ["a", "A", "b", "B"],
        "bpchar": ["a", "a ", "b"],
        "interval": ["1 day", "24 hours", "1 month", "30 days"],
        "jsonb": ['{"a": 1.0}', '{"a": 1.00}', "null", "[]"],
        "numeric[]": ["{1.0}", "{1.00}", "{}", "{NULL}"],
        "pair": ["(1.0,a)", "(1.00,a)", "(,)"],
        "code": ["a", "b"],
    }
    data = [draw(generator, values, 100) for values in keys.values()]
    columns = ", ".join(f"c{i} {name}" for i, name in enumerate(keys))
    groupings = [*(f"c{i}" for i in range(len(keys))), "c0, c3, c5"]
    queries = [f"SELECT count(*), sum(id) FROM {{source}} GROUP BY {key}" for key in groupings]
    queries += [
        "SELECT c2, count(*) FROM {source} GROUP BY c2",
        "SELECT trim_scale(c0), lower(c3), count(*) FROM {source} GROUP BY c0, c3",
        'SELECT min(c9 COLLATE "und-x-icu"), max(c3 COLLATE "C") FROM {source}',
    ]
    compare(db, f"id int, {columns}", list(zip(range(100), *data, strict=True)), queries)


def numbers(seed):
    generator = random.Random(seed)
    return list(zip(draw(generator, range(12)), draw(generator, range(-20, 50)), strict=True))


@pytest.mark.parametrize("seed", [1, 2])
def test_rows_that_come_and_go(db, seed):
    grouped = "SELECT k, sum(x) AS total FROM {source} GROUP BY k"
    queries = [
        f"{grouped} HAVING sum(x) % 2 = 0",
        f"{grouped} ORDER BY total DESC, k LIMIT 3",
        f"{grouped} ORDER BY count(*), k NULLS FIRST LIMIT 4 OFFSET 2",
        f"{grouped} UNION ALL {grouped} UNION ALL SELECT k, x FROM {{source}}",
        f"{grouped} UNION ALL {grouped} ORDER BY 2, 1 LIMIT 5",
        f"SELECT total % 3 AS rest FROM ({grouped}) g WHERE total > 100",
        f"SELECT total FROM ({grouped} ORDER BY 2, 1 LIMIT 6) g ORDER BY k LIMIT 3",
        "SELECT count(*) % 2 AS odd FROM {source} GROUP BY k ORDER BY 1 LIMIT 7",
    ]
    compare(db, "k int, x int", numbers(seed), queries, seed)


def test_user_defined_aggregates(db):
    db.execute(
        """CREATE AGGREGATE total(numeric) (sfunc = numeric_add, stype = numeric);
           CREATE AGGREGATE gather(anycompatible)
               (sfunc = array_append, stype = anycompatiblearray, initcond = '{}');
           CREATE FUNCTION tally(state jsonb, x int) RETURNS jsonb LANGUAGE plpgsql STRICT
               AS $$ BEGIN
                   RETURN state || jsonb_build_object(x, coalesce((state -> x::text)::int, 0) + 1);
               END $$;
           CREATE AGGREGATE histogram(int) (sfunc = tally, stype = jsonb, initcond = '{}');
           CREATE AGGREGATE mean(numeric) (
               sfunc = numeric_avg_accum, stype = internal, finalfunc = numeric_avg,
               combinefunc = numeric_avg_combine, serialfunc = numeric_avg_serialize,
               deserialfunc = numeric_avg_deserialize)"""
    )
    query = "SELECT k, total(x), gather(x), histogram(x), mean(x) FROM {source} GROUP BY k"
    compare(db, "k int, x int", numbers(4), [query])


def test_hll(db, create_extension):
    create_extension("hll")
    sketch = "hll_add_agg(hll_hash_integer(x))"
    query = f"SELECT k, {sketch}, hll_cardinality({sketch}) FROM {{source}} GROUP BY k"
    compare(db, "k int, x int", numbers(5), [query])


def test_tdigest(db, create_extension):
    create_extension("tdigest")
    # So few values are all kept, and the estimate does not depend on the batches.
    median = "round(tdigest_percentile(x, 1000, 0.5)::numeric, 6)"
    query = f"SELECT k, {median}, tdigest_count(tdigest(x, 1000)) FROM {{source}} GROUP BY k"
    compare(db, "k int, x float8", numbers(6), [query])
