"""Random continuous queries, each with the SELECT on tables that it must equal.

Every relation has the columns k, x, s and ts, so any operator can read any other. Wherever order
matters it is total, up to rows that are exact copies, so a query has only one right answer.
"""

from dataclasses import dataclass, replace

STREAMS = ("a", "b", "c")
STREAM_WITH_NULL_TIMES = "c"
COLUMNS = "k int, x int, s text, ts timestamptz"

TABLES = """
    CREATE TABLE names (k int, name text);
    CREATE INDEX ON names (k);
    INSERT INTO names VALUES (0, 'nil'), (1, 'one'), (1, 'uno'), (2, NULL), (NULL, 'none');
    CREATE TABLE sizes (name text PRIMARY KEY, size int);
    INSERT INTO sizes VALUES ('nil', 0), ('one', 4), ('many', 7);
    CREATE VIEW named_sizes AS SELECT * FROM names LEFT JOIN sizes USING (name);
    CREATE FUNCTION add_square(bigint, int) RETURNS bigint STRICT IMMUTABLE RETURN $1 + $2 * $2;
    CREATE AGGREGATE squares(int) (sfunc = add_square, stype = bigint, initcond = 0);
"""

# These keep the number of rows in a query within thousands.
MAX_SCANS = 6
MAX_FANOUTS = 2

CONDITIONS = [
    "x > 2", "x % 2 = 0", "k <> 1", "s IS NOT NULL", "k IS NULL OR x < 6", "k IN (0, 1, 2)",
    "x IS DISTINCT FROM k", "length(s) < 9 OR x > 4",
]  # fmt: skip

ROWWISE = [
    "SELECT x % 3 AS k, k AS x, s, ts FROM {0} a",
    "SELECT coalesce(k, 0) AS k, x / 2 AS x, upper(s) AS s, ts FROM {0} a",
    "SELECT k, 1 AS x, 'same'::text AS s, ts FROM {0} a",
    "SELECT k, x, left(to_jsonb(a)::text, 20) AS s, ts FROM {0} a",
    "SELECT k, x, name AS s, ts FROM {0} a JOIN names USING (k)",
    "SELECT a.k, x, name AS s, ts FROM names n RIGHT JOIN {0} a ON n.k = a.k AND x > 2",
    "SELECT a.k, size AS x, s, ts FROM {0} a LEFT JOIN named_sizes n ON n.k = a.k",
    "SELECT a.k, size AS x, n.name AS s, ts FROM {0} a"
    " LEFT JOIN (names n LEFT JOIN sizes z ON z.name = n.name) ON n.k = a.k",
    "SELECT a.k, size AS x, name AS s, ts FROM {0} a"
    " JOIN (names n FULL JOIN sizes z USING (name)) ON n.k = a.k OR size = a.x",
    "SELECT a.k, coalesce(size, x) AS x, s, ts FROM {0} a"
    " LEFT JOIN names n ON n.k = a.k LEFT JOIN sizes z ON z.name = n.name WHERE size IS NULL",
    "SELECT * FROM {0} a WHERE EXISTS (SELECT FROM names n WHERE n.k = a.k)",
    "SELECT * FROM {0} a WHERE x NOT IN (SELECT size FROM sizes)",
    "SELECT k, x, (SELECT max(name) FROM names n WHERE n.k = a.k) AS s, ts FROM {0} a",
    "SELECT k, n AS x, s, ts FROM {0} a, generate_series(1, x % 3) n",
    "SELECT k, unnest(ARRAY[x, k]) AS x, s, ts FROM {0} a",
    "SELECT k, x, name AS s, ts FROM {0} a LEFT JOIN LATERAL"
    " (SELECT name FROM sizes WHERE size < a.x ORDER BY size DESC LIMIT 1) z ON true",
]

INTEGER_AGGREGATES = [
    "count(*)", "count(x)", "sum(x)", "min(x)", "max(x)", "count(DISTINCT x)", "sum(DISTINCT x)",
    "count(DISTINCT s)", "sum(x::bigint)", "sum(x) FILTER (WHERE x > 3)", "squares(x)", "bit_or(x)",
    "max(x) FILTER (WHERE s < 'q')", "count(DISTINCT x) FILTER (WHERE s > 'p')", "max(x) - min(k)",
]  # fmt: skip

OTHER_AGGREGATES = [
    "avg(x)", "avg(x * 0.5)", "sum(x * 0.25)", "avg(DISTINCT x)", "var_samp(x)", "stddev_pop(x)",
    "sum(x::float8)", "min(s)", "max(s)", "max(a.ts)", "bool_and(x > 1)",
    "avg(x * INTERVAL '1 hour')", "percentile_cont(0.5) WITHIN GROUP (ORDER BY x)",
    "mode() WITHIN GROUP (ORDER BY x)", "rank(3) WITHIN GROUP (ORDER BY x)",
    "array_agg(x ORDER BY x DESC)", "array_agg(DISTINCT x)", "jsonb_agg(x ORDER BY x)",
    "string_agg(left(s, 1), '' ORDER BY s)", "length(string_agg(s, ', '))",
    "cardinality(array_agg(x))",
]  # fmt: skip

WINDOWS = [
    "tumble({}, '10 seconds')",
    "tumble({}, '7 seconds', '2 seconds')",
    "hop({}, '10 seconds', '5 seconds')",
    "hop({}, '6 seconds', '4 seconds')",
]
TRUNCATIONS = ["date_bin('10 seconds', ts, '2020-01-01')", "date_trunc('minute', ts)"]
BOUNDS = ["window_start", "window_end", "window_time"]
GAPS = ["INTERVAL '2 seconds'", "INTERVAL '5 seconds'", "(x - 1) * INTERVAL '1 second'"]

SESSIONS_IN_PLAIN_SQL = """(
    SELECT *, min(ts) OVER w AS window_start, max(until) OVER w AS window_end,
           max(until) OVER w - INTERVAL '1 microsecond' AS window_time
    FROM (SELECT *, count(*) FILTER (WHERE opens) OVER (PARTITION BY {key} ORDER BY ts) AS number
          FROM (SELECT *, ts > max(until) OVER (PARTITION BY {key} ORDER BY ts GROUPS
                              BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS opens
                FROM (SELECT *, ts + {gap} AS until FROM {{0}} a) a WHERE until > ts) a) a
    WINDOW w AS (PARTITION BY {key}, number))"""

# Window functions, over the window w. Those that tell peers apart need a total order.
FRAMED = [
    "sum(x)", "count(*)", "avg(x)", "min(x)", "max(s)", "sum(x::bigint)", "squares(x)",
    "count(x) FILTER (WHERE x > 3)",
]  # fmt: skip
PEER_CALLS = ["rank() OVER w", "dense_rank() OVER w"]
PEER_FRAMES = [
    "", "RANGE CURRENT ROW", "GROUPS 1 PRECEDING", "GROUPS BETWEEN 2 PRECEDING AND 1 PRECEDING",
    "RANGE UNBOUNDED PRECEDING EXCLUDE GROUP", "RANGE UNBOUNDED PRECEDING EXCLUDE TIES",
]  # fmt: skip
RANGE_FRAMES = ["RANGE {0} PRECEDING", "RANGE BETWEEN {0} PRECEDING AND {1} PRECEDING"]
ROW_CALLS = [
    "row_number() OVER w", "lag(x) OVER w", "lag(x, 2, -1) OVER w", "lead(x) OVER w",
    "lead(s, 2) OVER w", "first_value(x) OVER w", "nth_value(x, 2) OVER (w ROWS 3 PRECEDING)",
    "last_value(x) OVER (w ROWS BETWEEN CURRENT ROW AND 1 FOLLOWING)",
]  # fmt: skip
ROW_FRAMES = [
    "ROWS UNBOUNDED PRECEDING", "ROWS 2 PRECEDING", "ROWS BETWEEN 1 PRECEDING AND 1 FOLLOWING",
    "ROWS BETWEEN 3 PRECEDING AND 2 PRECEDING", "ROWS BETWEEN 1 FOLLOWING AND 2 FOLLOWING",
    "ROWS 2 PRECEDING EXCLUDE CURRENT ROW", "ROWS BETWEEN UNBOUNDED PRECEDING AND 1 FOLLOWING",
]  # fmt: skip
WHOLE_PARTITION_CALLS = [
    "percent_rank() OVER w", "cume_dist() OVER w",
    "sum(x) OVER (w RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
    "count(*) OVER (w GROUPS BETWEEN CURRENT ROW AND 1 FOLLOWING)",
    "max(x) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)",
]  # fmt: skip

# Conditions on the rows {0} and {1} of a join.
KEY_MATCHES = [
    "{0}.k = {1}.k", "{0}.k = {1}.k", "{0}.x = {1}.x", "{0}.k + 1 = {1}.x::bigint",
    "{0}.k = {1}.k AND {0}.x < {1}.x", "{0}.k = {1}.k AND {0}.s = {1}.s",
    "{0}.x IS NOT DISTINCT FROM {1}.x", "{0}.k = {1}.k AND {0}.x > 2",
    "{0}.k = {1}.k AND {1}.x > 2",
]  # fmt: skip
TIME_RANGES = [
    "{1}.ts BETWEEN {0}.ts AND {0}.ts + INTERVAL '8 seconds'",
    "{1}.ts > {0}.ts - INTERVAL '6 seconds' AND {1}.ts < {0}.ts + INTERVAL '3 seconds'",
    "{0}.ts - {1}.ts BETWEEN INTERVAL '2 seconds' AND INTERVAL '12 seconds'",
    "{1}.ts - INTERVAL '9 seconds' <= {0}.ts AND {0}.ts + INTERVAL '3 seconds' < {1}.ts",
    "{0}.ts = {1}.ts",
    "date_bin('10 seconds', {0}.ts, '2020-01-01') = date_bin('10 seconds', {1}.ts, '2020-01-01')",
]
OPEN_RANGES = ["true", "true", "{0}.ts < {1}.ts", "{0}.ts >= {1}.ts - INTERVAL '5 seconds'"]


@dataclass(frozen=True)
class Relation:
    """A FROM item, and what is known of it in the mode that it was made for."""

    sql: str
    oracle: str
    timely: bool = True  # the watermark surely governs ts
    windowed: bool = False  # ts is a bound of a window
    updating: bool = False
    # These hold for a query if they do for any part of it.
    doubtful: bool = False  # append mode may refuse it
    delayed: bool = False  # it reads a view in append mode
    unfinished: bool = False  # some rows are never final, such as those with no time
    lingers: bool = False  # some of its state rightly outlasts the watermark
    scans: int = 1
    fanouts: int = 0

    def select(self):
        return self.sql[1:-1] if self.sql.startswith("(") else f"SELECT * FROM {self.sql}"


def compose(template, *inputs, oracle=None, fanouts=0, **facts):
    """A SELECT from the inputs {0}, {1} and so on. Its time is the first's unless facts differ."""
    for fact in ("updating", "doubtful", "delayed", "unfinished", "lingers"):
        facts[fact] = facts.get(fact, False) or any(getattr(each, fact) for each in inputs)
    return replace(
        inputs[0],
        sql=f"({template.format(*(each.sql for each in inputs))})",
        oracle=f"({(oracle or template).format(*(each.oracle for each in inputs))})",
        scans=sum(each.scans for each in inputs),
        fanouts=fanouts + sum(each.fanouts for each in inputs),
        **facts,
    )


def stream(name):
    return Relation(name, f"plain_{name}", unfinished=name == STREAM_WITH_NULL_TIMES)


def view(name, mode, query):
    """The relation by which other queries read a view. Its oracle is an ordinary view."""
    return replace(
        query,
        sql=name,
        oracle=f"plain_{name}",
        timely=query.timely and mode != "complete",
        updating=query.updating and mode != "append",
        delayed=query.delayed or mode == "append",
        scans=1,
    )


class Generator:
    """Queries for one mode, over the streams and these views."""

    def __init__(self, rng, mode, views):
        self.rng = rng
        self.appends = mode == "append"
        self.views = views

    def query(self, depth):
        """Append mode mostly gets what it must accept, and now and then what it may refuse."""
        daring = self.chance(0.15)
        while True:
            query = self.relation(depth)
            if query.scans > MAX_SCANS or query.fanouts > MAX_FANOUTS:
                continue
            if not self.appends:
                return replace(query, doubtful=False)
            if daring or not query.doubtful:
                return query

    def relation(self, depth):
        if depth == 0:
            return self.source()
        unary = [self.filter, self.rowwise, self.windows, self.group, self.group_by_window]
        unary += [self.group_by_window, self.grouping_sets, self.sessions, self.distinct]
        unary += [self.distinct_on, self.top, self.limit, self.over, self.over, self.cte]
        unary += [self.all_clauses]
        first = self.relation(depth - 1)
        if self.chance(0.65):
            return self.pick(unary)(first)
        return self.combine(first, self.relation(self.rng.randrange(depth)))

    def combine(self, left, right):
        binary = [self.join, self.join, self.join_three, self.join_windows, self.exists]
        binary += [self.quantified, self.scalar, self.set_operation, self.set_operation]
        binary += [self.join_using, self.group_joined, self.sessions_joined]
        binary += [self.marked, self.lateral, self.lateral]
        return self.pick(binary)(*self.rng.sample([left, right], 2))

    def pick(self, choices):
        return self.rng.choice(choices)

    def chance(self, probability):
        return self.rng.random() < probability

    def source(self):
        if self.views and self.chance(0.2):
            source = self.pick(self.views)
            return replace(source, doubtful=source.updating)
        return stream(self.rng.choices(STREAMS, weights=(4, 4, 1))[0])

    # One row at a time

    def filter(self, rows):
        return compose(f"SELECT * FROM {{0}} a WHERE {self.pick(CONDITIONS)}", rows)

    def rowwise(self, rows):
        return compose(self.pick(ROWWISE), rows)

    def windows(self, rows):
        time = self.pick(BOUNDS + TRUNCATIONS)
        window = f", {self.pick(WINDOWS).format('ts')}" if time in BOUNDS else ""
        return compose(f"SELECT k, x, s, {time} AS ts FROM {{0}} a{window}", rows, windowed=True)

    # Groups

    def aggregates(self, *more):
        others = self.rng.sample(OTHER_AGGREGATES + INTEGER_AGGREGATES, self.rng.randint(1, 2))
        return (
            f"(({self.pick(INTEGER_AGGREGATES)}) % 10)::int AS x,"
            f" left(concat_ws(' ', {', '.join([*more, *others])}), 200) AS s"
        )

    def having(self):
        tests = ["count(*) > 1", "sum(x) % 2 = 0", "min(x) IN (SELECT size FROM sizes)"]
        return f" HAVING {self.pick(tests)}" if self.chance(0.25) else ""

    def group(self, rows):
        key, time, clause = self.pick(
            [
                ("k", "max(ts)", " GROUP BY k"),
                ("x % 3", "min(ts)", " GROUP BY 1"),
                ("k", "ts", " GROUP BY k, ts"),
                ("min(k)", "max(ts)", ""),
            ]
        )
        closes = time == "ts" and rows.timely and (self.appends or rows.windowed)
        return compose(
            f"SELECT {key} AS k, {self.aggregates()}, {time} AS ts"
            f" FROM {{0}} a{clause}{self.having()}",
            rows,
            timely=closes,
            updating=not self.appends,
            doubtful=not closes,
            lingers=not clause,
            unfinished=not clause,
        )

    def group_by_window(self, rows):
        key = self.pick(["k", "k", "x % 2", "0 + 0"])
        time = self.pick(BOUNDS * 2 + TRUNCATIONS)
        window = f", {self.pick(WINDOWS).format('ts')}" if time in BOUNDS else ""
        more = self.pick(["", ", window_start, window_end"]) if window else ""
        return self.grouped(
            f"SELECT {key} AS k, {self.aggregates()}, {time} AS ts FROM {{0}} a{window}"
            f" GROUP BY 1, 4{more}{self.having()}",
            rows,
        )

    def grouped(self, template, rows, **facts):
        facts = {"windowed": True, "updating": not self.appends, **facts}
        return compose(template, rows, **{"doubtful": not rows.timely, **facts})

    def grouping_sets(self, rows):
        sets = self.pick(["ROLLUP (k, a.s)", "CUBE (k, a.s)", "GROUPING SETS (k, a.s, (), k)"])
        select = f"SELECT k, {self.aggregates('GROUPING(k, a.s)')}"
        window = self.pick(WINDOWS).format("ts")
        rest = f"window_end AS ts FROM {{0}} a, {window} GROUP BY {sets}"
        if self.chance(0.6):
            return self.grouped(f"{select}, {rest}, window_end{self.having()}", rows, fanouts=1)
        return self.grouped(
            f"{select}, {rest}, ROLLUP (window_end){self.having()}",
            rows,
            fanouts=1,
            timely=False,
            doubtful=True,
            unfinished=True,
        )

    def sessions(self, rows):
        if rows.updating:
            return self.group_by_window(rows)
        key, gap, time = self.pick(["k", "k % 2", "0 + 0"]), self.pick(GAPS), self.pick(BOUNDS)
        length = "window_end - window_start"
        select = f"SELECT {key} AS k, {self.aggregates(length)}, {time} AS ts"
        clause = f"GROUP BY 1, window_start, window_end, window_time{self.having()}"
        return self.grouped(
            f"{select} FROM {{0}} a, session(ts, {gap}) {clause}",
            rows,
            oracle=f"{select} FROM {SESSIONS_IN_PLAIN_SQL.format(key=key, gap=gap)} a {clause}",
            timely=rows.timely and time != "window_start",
        )

    # Some rows of each key

    def distinct(self, rows):
        if self.chance(0.3):
            constants = "'one'::text AS s, TIMESTAMPTZ '2020-01-01' AS ts"
            template = f"SELECT DISTINCT k, x, {constants} FROM {{0}} a"
            return compose(template, rows, timely=False, windowed=False)
        on = self.pick(["", "ON (k, ts)"])
        values = "k AS x, k::text AS s" if on else "x % 2 AS x, left(s, 1) AS s"
        return compose(f"SELECT DISTINCT {on} k, {values}, ts FROM {{0}} a", rows)

    def order(self, *columns):
        directions = ["", "", " DESC", " NULLS FIRST", " DESC NULLS LAST"]
        return ", ".join(column + self.pick(directions) for column in columns)

    def total_order(self):
        if self.chance(0.4):
            return f"ts, {self.order('x', 'k', 's')}"
        return self.order(*self.rng.sample(["k", "x", "s", "ts"], 4))

    def ranked(self, template, rows, closes, order):
        final = rows.timely and (closes or (self.appends and order.startswith("ts,")))
        return compose(
            template,
            rows,
            timely=final,
            updating=not self.appends,
            doubtful=not final,
            lingers=not closes,
        )

    def distinct_on(self, rows):
        keys, order = self.pick(["k", "ts", "k, ts"]), self.total_order()
        template = f"SELECT DISTINCT ON ({keys}) * FROM {{0}} a ORDER BY {keys}, {order}"
        return self.ranked(template, rows, "ts" in keys, order)

    def top(self, rows):
        keys = self.pick(["PARTITION BY k", "PARTITION BY ts", "PARTITION BY ts, k % 2", ""])
        function = self.pick(["row_number", "rank", "dense_rank"])
        order = self.total_order() if function == "row_number" else self.order("x")
        places = self.pick(["n = 1", "n <= 3", "n < 3", "n BETWEEN 2 AND 4", "2 = n"])
        template = (
            f"SELECT k, {self.pick(['x', 'n::int AS x'])}, s, ts FROM (SELECT *, {function}()"
            f" OVER ({keys} ORDER BY {order}) AS n FROM {{0}} a) a WHERE {places}"
        )
        return self.ranked(template, rows, "ts" in keys and rows.windowed, order)

    def limit(self, rows):
        order, limit = self.total_order(), self.pick(["LIMIT 1", "LIMIT 8", "LIMIT 5 OFFSET 2"])
        if self.chance(0.25):
            order, limit = self.order("x"), "FETCH FIRST 4 ROWS WITH TIES"
        return self.ranked(f"SELECT * FROM {{0}} a ORDER BY {order} {limit}", rows, False, order)

    # Window functions

    def framed(self, frames):
        return [f"{self.pick(FRAMED)} OVER (w {frame})" for frame in frames]

    def order_and_calls(self):
        if self.chance(0.5):
            order = self.total_order()
            return order, PEER_CALLS + ROW_CALLS + self.framed(ROW_FRAMES + PEER_FRAMES[:2])
        order = self.pick(["ts", "ts", self.order("ts"), self.order("x")])
        offsets = ("'6 seconds'", "'2 seconds'") if order.startswith("ts") else (3, 1)
        ranges = [frame.format(*offsets) for frame in RANGE_FRAMES]
        return order, PEER_CALLS * 2 + self.framed(PEER_FRAMES + ranges * 2)

    def over(self, rows):
        keys = self.pick(["PARTITION BY k", "PARTITION BY k", "PARTITION BY ts", ""])
        order, calls = self.order_and_calls()
        calls = self.rng.sample(calls, self.rng.randint(1, 3))
        closes = "ts" in keys and rows.windowed
        follows_time = self.appends and order.split(",")[0] == "ts"
        looks_ahead = any("lead" in call or "FOLLOWING" in call for call in calls)
        if self.chance(0.25):
            other = "count(*) OVER (PARTITION BY ts, x)"
            calls.append(self.pick([*WHOLE_PARTITION_CALLS, other]))
            follows_time = False
        final = rows.timely and (closes or follows_time)
        return compose(
            f"SELECT k, x, left(concat_ws(' ', {', '.join(calls)}), 200) AS s, ts FROM {{0}} a"
            f" WINDOW w AS ({keys} ORDER BY {order})",
            rows,
            timely=final and (closes or not looks_ahead),
            updating=not self.appends,
            doubtful=not final,
            lingers=not closes,
            # The last rows of a partition wait for ever for those that would follow them.
            unfinished=self.appends and looks_ahead and not closes,
        )

    def all_clauses(self, rows):
        """Groups, window functions, DISTINCT and LIMIT in one SELECT."""
        distinct = self.pick(["", "DISTINCT"])
        order = "1, 2, 3, 4" if distinct else "count(x) DESC, 4, 3, 2, 1"
        limit = self.pick(["", f" ORDER BY {order} LIMIT 9"])
        return self.grouped(
            f"SELECT {distinct} k % 2 AS k, (rank() OVER (w ORDER BY sum(x)))::int AS x,"
            " (sum(count(*)) OVER w)::text AS s, window_end AS ts"
            f" FROM {{0}} a, {self.pick(WINDOWS).format('ts')} GROUP BY a.k, window_end"
            f"{self.having()} WINDOW w AS (PARTITION BY window_end){limit}",
            rows,
            timely=rows.timely and not limit,
            doubtful=not rows.timely or bool(limit),
            lingers=bool(limit),
        )

    # Two inputs

    def match(self, bounded, left="a", right="b"):
        time = self.pick(TIME_RANGES if bounded else OPEN_RANGES)
        return f"{self.pick(KEY_MATCHES)} AND {time}".format(left, right)

    def joined(self, template, *inputs, bounded, outer, **facts):
        """A join of inputs that may be late, or that never ends, may pass on rows of any age."""
        bounded = bounded and all(each.timely and not each.updating for each in inputs)
        facts = {"timely": bounded, **facts}
        return compose(
            template,
            *inputs,
            updating=outer and not self.appends,
            doubtful=outer and not bounded,
            **facts,
        )

    def join(self, left, right):
        kind, bounded = self.pick(["INNER", "LEFT", "RIGHT", "FULL"]), self.chance(0.65)
        timed, match = self.pick("ab"), self.match(bounded)
        if kind == "FULL" and "DISTINCT" in match:
            match += " AND a.k = b.k"  # PostgreSQL itself needs an equality
        return self.joined(
            f"SELECT coalesce(a.k, b.k) AS k, b.x, left(concat(a.x, a.s, b.s), 200) AS s,"
            f" {timed}.ts FROM {{0}} a {kind} JOIN {{1}} b ON {match}",
            left,
            right,
            bounded=bounded,
            outer=kind != "INNER",
            fanouts=1,
            windowed=(left if timed == "a" else right).windowed,
            unfinished=kind in ("FULL", "RIGHT" if timed == "a" else "LEFT"),
        )

    def join_using(self, left, right):
        kind = self.pick(["INNER", "LEFT", "RIGHT", "FULL"])
        return self.joined(
            f"SELECT k, a.x, b.s, ts FROM {{0}} a {kind} JOIN {{1}} b USING (k, ts)",
            left,
            right,
            bounded=True,
            outer=kind != "INNER",
            fanouts=1,
            timely=False,
            unfinished=kind == "FULL",
        )

    def group_joined(self, left, right):
        kind, window = self.pick(["INNER", "LEFT"]), self.pick(WINDOWS).format("a.ts")
        match = self.match(True)
        final = all(each.timely and not each.updating for each in (left, right))
        return compose(
            "SELECT a.k, (sum(b.x) % 10)::int AS x, concat(count(*), max(b.x)) AS s, window_end AS"
            f" ts FROM {{0}} a {kind} JOIN {{1}} b ON {match}, {window} GROUP BY 1, 4",
            left,
            right,
            fanouts=1,
            timely=final and "date_bin" not in match,
            doubtful=not final or "date_bin" in match,
            windowed=True,
            updating=not self.appends,
        )

    def sessions_joined(self, left, right):
        if left.updating or right.updating:
            return self.group_joined(left, right)
        gap = self.pick(GAPS[:2])
        select = "SELECT a.k, max(b.x) AS x, count(*)::text AS s, window_end AS ts FROM"
        join = f"{{0}} a JOIN {{1}} b ON a.k = b.k AND {TIME_RANGES[0].format('a', 'b')}"
        pairs = f"(SELECT a.k, b.x, a.ts FROM {join})"
        plain = SESSIONS_IN_PLAIN_SQL.format(key="k", gap=gap).replace("{0}", pairs)
        return compose(
            f"{select} {join}, session(a.ts, {gap}) GROUP BY 1, 4",
            left,
            right,
            oracle=f"{select.replace('b.x', 'x')} {plain} a GROUP BY 1, 4",
            fanouts=1,
            timely=left.timely and right.timely,
            doubtful=not (left.timely and right.timely),
            windowed=True,
            updating=not self.appends,
        )

    def join_three(self, left, right):
        first, second = self.pick(["JOIN", "LEFT JOIN"]), self.pick(["JOIN", "LEFT JOIN"])
        bounded = self.chance(0.8)
        near = self.match(bounded)
        return self.joined(
            "SELECT a.k, c.x, left(concat(a.x, b.x, b.s), 200) AS s, a.ts"
            f" FROM {{0}} a {first} {{1}} b ON {near}"
            f" {second} {{2}} c ON {self.match(bounded, self.pick('ab'), 'c')}",
            left,
            right,
            self.source(),
            bounded=bounded and "date_bin" not in near,
            outer="LEFT" in first + second,
            fanouts=2,
            timely=False,
            lingers="LEFT" in first,
        )

    def join_windows(self, left, right):
        window, bound = self.pick(WINDOWS), self.pick(BOUNDS)
        return self.joined(
            f"SELECT a.k, b.x, a.s, v.{bound} AS ts FROM {{0}} a, {window.format('a.ts')} v,"
            f" {{1}} b, {window.format('b.ts')} w WHERE a.k = b.k AND v.{bound} = w.{bound}",
            left,
            right,
            bounded=True,
            outer=False,
            fanouts=1,
            windowed=True,
        )

    def exists(self, left, right):
        negation, bounded = self.pick(["", "NOT"]), self.chance(0.65)
        test = f"{negation} EXISTS (SELECT FROM {{1}} b WHERE {self.match(bounded)})"
        template = f"SELECT * FROM {{0}} a WHERE {test}"
        return self.joined(template, left, right, bounded=bounded, outer=bool(negation))

    def quantified(self, left, right):
        test = self.pick(["IN", "NOT IN", "> ANY", ">= ALL"])
        bounded = self.chance(0.5)
        where = self.match(True) if bounded else self.pick(["b.x > 6", "b.k = a.k", "b.k = 1"])
        template = f"SELECT * FROM {{0}} a WHERE x {test} (SELECT x FROM {{1}} b WHERE {where})"
        outer = test in ("NOT IN", ">= ALL")
        return self.joined(template, left, right, bounded=bounded, outer=outer)

    def marked(self, left, right):
        bounded = self.chance(0.5)
        where = (
            self.match(True) if bounded else self.pick(["b.x > 6", "b.k = 1", self.match(False)])
        )
        test = self.pick(["EXISTS", "x IN", "x NOT IN", "x > ANY", "x >= ALL"])
        test = f"{test} (SELECT x FROM {{1}} b WHERE {where})"
        template = self.pick(
            [
                f"SELECT k, ({test})::int AS x, s, ts FROM {{0}} a",
                f"SELECT * FROM {{0}} a WHERE k = 1 OR {test}",
            ]
        )
        return self.joined(template, left, right, bounded=bounded, outer=True, timely=False)

    def lateral(self, left, right):
        bounded = self.chance(0.6)
        rows = f"FROM {{1}} b WHERE {self.match(bounded)}"
        subquery = self.pick(
            [
                f"SELECT b.x, concat(b.s, '!') AS s {rows}",
                f"SELECT b.x, b.s {rows} ORDER BY b.ts DESC, 1, 2 LIMIT {self.pick([1, 2])}",
                f"SELECT (count(*) % 10)::int AS x, max(b.s) AS s {rows}",
                f"SELECT (sum(b.x + a.x) % 10)::int AS x, min(a.s || b.s) AS s {rows}",
                f"SELECT b.x, count(*)::text AS s {rows} GROUP BY 1",
                f"SELECT b.x, count(*)::text AS s {rows} GROUP BY 1 ORDER BY 2, 1 LIMIT 1",
            ]
        )
        return self.joined(
            f"SELECT a.k, l.x, left(l.s, 200) AS s, a.ts FROM {{0}} a"
            f" {self.pick(['INNER', 'LEFT'])} JOIN LATERAL ({subquery}) l ON true",
            left,
            right,
            bounded=False,
            outer=True,
            fanouts=1,
        )

    def scalar(self, left, right):
        aggregate = self.pick(["count(*)", "max(x)", "sum(x) % 10", "count(DISTINCT x) + 1"])
        where = self.pick(["", " WHERE b.k = a.k", " WHERE a.x = b.x AND b.k = a.k AND b.x > 1"])
        value = f"(SELECT {aggregate} FROM {{1}} b{where})"
        if self.chance(0.2):
            value = "(SELECT x FROM {1} b ORDER BY ts DESC, x LIMIT 1)"
        elif self.chance(0.2):
            value = f"(EXISTS (SELECT FROM {{1}} b{where}))::int"
        grouped = "max(s) AS s, max(ts) AS ts FROM {0} a GROUP BY 1"
        template = self.pick(
            [
                f"SELECT k, {value}::int AS x, s, ts FROM {{0}} a",
                f"SELECT * FROM {{0}} a WHERE x < {value}",
                f"SELECT k, (sum(x + {value}) % 10)::int AS x, {grouped}",
                f"SELECT {value}::int AS k, min(x) AS x, {grouped}",
                f"SELECT * FROM (SELECT k, min(x) AS x, {grouped}) a WHERE x <> {value}",
            ]
        )
        return self.joined(template, left, right, bounded=False, outer=True, lingers=True)

    def set_operation(self, left, right):
        operation = self.pick(["UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT"])
        if "UNION" not in operation and self.chance(0.3):
            operation += " ALL"
        columns = "*"
        if operation != "UNION ALL" and self.chance(0.7):
            columns = f"k, x % 2 AS x, 'set'::text AS s, {TRUNCATIONS[0]} AS ts"
        template = f"SELECT {columns} FROM {{0}} a {operation} SELECT {columns} FROM {{1}} b"
        if "UNION" not in operation:
            return self.joined(template, left, right, bounded=False, outer=operation != "INTERSECT")
        events = columns == "*" and not left.windowed and not right.windowed
        return compose(template, left, right, timely=events and left.timely and right.timely)

    def cte(self, rows):
        name = replace(rows, sql="shared", oracle="shared")
        body = self.combine(name, self.filter(name))
        return replace(
            body,
            sql=f"(WITH shared AS (SELECT * FROM {rows.sql} a) {body.sql[1:]}",
            oracle=f"(WITH shared AS (SELECT * FROM {rows.oracle} a) {body.oracle[1:]}",
        )
