"""Generated expressions give DuckDB's values on generated rows."""

import contextlib
import itertools
import random
import re

import duckdb
import pytest

from tests.transforms.sql_oracle import Table, agree
from transforms.sql.functions import FUNCTIONS
from transforms.sql.syntax import ExpressionError

ROWS = 60
WORDS = [
    "a",
    "ab",
    "Ab c",
    "a,b,,c",
    "éa",
    "日本語",
    "12",
    "-3.5",
    "1e2",
    "true",
    "N",
    "a%b",
    "a_b",
]
WORDS += ["x\ny", "2024-02-29", "2023-02-29", "2021-03-04 05:06:07.25", "Mr. O'Neil", "2.5", "a.b"]

# A letter in braces is another expression of that type. The graph gives NULL where DuckDB fails or
# has no finite result, so only DuckDB is given the calls of `try` and `finite`.
FORMS = {
    "i": """
        {i} + {i} ; {i} - {i} ; {i} * {i} ; {i} // {i} ; {i} % {i} ; - {i} ; abs({i}) ; sign({f})
        round({i}) ; round({i}, -1) ; trunc({i}) ; length({s}) ; len({s}) ; len({l}) ; length({w})
        strpos({s}, 'b') ; instr({s}, '語') ; strpos({s}, '') ; {l}[{i}] ; list_extract({l}, {i})
        list_sum({l})::BIGINT ; list_min({l}) ; list_max({l}) ; TRY_CAST(s AS BIGINT) ; {b}::BIGINT
        TRY_CAST({f} AS BIGINT) ; year({t}) ; quarter({t}) ; month({t}) ; week({t}) ; day({t})
        hour({t}) ; minute({t}) ; second({t}) ; dayofyear({t}) ; dayofweek({t}) ; isodow({t})
        date_part('{unit}', {t}) ; extract({unit} FROM {t}) ; date_diff('{unit}', {t}, {t})
        datediff('{unit}', {d}, {t}) ; {d} - {d} ; date_part('dow', {d})
    """,
    "f": """
        {f} + {f} ; {f} - {i} ; {f} * {f} ; - {f}
        finite({f} / {f}) ; finite({i} / {i}) ; finite({f} // {f}) ; finite({f} % {f})
        abs({f}) ; floor({f}) ; ceil({f}) ; ceiling({i}) ; trunc({f}) ; round({f}) ; round({f}, 1)
        round({f}, -1) ; {i} ** 2 ; {i} ^ 2 ; finite(try(sqrt({f}))) ; epoch({t}) ; epoch({t} - {t})
        TRY_CAST(s AS DOUBLE) ; {i}::DOUBLE ; list_avg({l}) ; list_sum(fs) ; list_max(fs)
        fs[{i}] ; extract(epoch FROM {t})
    """,
    # Libraries round the last digit of these differently, so nothing is computed from them.
    "r": """
        pow({f}, {i}) ; power({f}, 0.5e0) ; exp({f}) ; try(ln({f})) ; try(log({f})) ; try(log2({i}))
        try(log10({i})) ; sin({f}) ; cos({f}) ; tan({f}) ; try(asin({f})) ; try(acos({f}))
        atan({f}) ; atan2({i}, {i}) ; radians({f}) ; degrees({f}) ; pi() * {f}
    """,
    "s": r"""
        {s} || {s} ; {s} || {i} ; concat({s}, {b}, {i}) ; lower({s}) ; upper({s}) ; trim({s}, 'ab')
        trim({s} || ' ') ; ltrim({s}, 'a1') ; rtrim({s}, 'c.') ; substring({s}, {i})
        substr({s}, {i}, {i}) ; left({s}, {i}) ; right({s}, {i}) ; replace({s}, 'a', '\1')
        replace({s}, '.', '') ; regexp_extract({s}, '[a-z]+')
        regexp_extract({s}, '(\w+)\. (.)', 2)
        regexp_extract({s}, '^A|c$', 0, 'i') ; regexp_replace({s}, '(a|b)', '<\1>')
        regexp_replace({s}, '\d*', '#', 'g') ; split_part({s}, ',', {i}) ; {w}[{i}] ; {i}::VARCHAR
        array_to_string({w}, '+') ; CAST({t} AS VARCHAR) ; CAST({d} AS TEXT)
    """,
    "b": r"""
        {b} AND {b} ; {b} OR {b} ; NOT {b} ; {b} IS TRUE ; {b} IS NOT FALSE ; {i} < {f} ; {d} <= {t}
        {s} LIKE 'a%' ; {s} NOT LIKE '_b%' ; {s} ILIKE '%B_C' ; {s} LIKE 'a!%%' ESCAPE '!'
        {s} NOT LIKE 'a!_b' ESCAPE '!' ; regexp_matches({s}, 'b$|^\d')
        regexp_full_match({s}, 'x.Y', 'is') ; contains({s}, '.') ; starts_with({s}, {s})
        ends_with({s}, {s}) ; list_contains({l}, {i}) ; contains({w}, {s}) ; {i} IN ns
        TRY_CAST(s AS BOOLEAN) ; {f}::BOOLEAN ; {t} > '2001-02-03' ; {t} - {t} < INTERVAL 90 DAY
        {any} = {any} ; {any} <> {any} ; {any} < {any} ; {any} <= {any} ; {any} > {any}
        {any} >= {any} ; {any} IS NULL ; {any} IS NOT NULL ; {any} IS DISTINCT FROM {any}
        {any} IS NOT DISTINCT FROM {any} ; {any} IN ({any}, {any}) ; {any} NOT IN ({any}, NULL)
        {any} BETWEEN {any} AND {any} ; {any} NOT BETWEEN {any} AND {any}
    """,
    "t": """
        {t} + INTERVAL 36 HOUR ; {t} - INTERVAL '2 weeks' ; {t} + {i} * INTERVAL 1 MINUTE
        {t} - INTERVAL ({i}) DAY ; date_trunc('{unit}', {t}) ; {d}::TIMESTAMP
        TRY_CAST(s AS TIMESTAMP) ; to_timestamp({i} * 100000)::TIMESTAMP
    """,
    "d": "{t}::DATE ; try(make_date(2000, {i}, {i})) ; TRY_CAST(s AS DATE) ; {d} + 40 ; {d} - 1",
    "w": "string_split({s}, ',') ; string_split({s}, 'b ')",
    "l": "ns",
}
OF_ANY_TYPE = """
    CASE WHEN {b} THEN {any} WHEN {b} THEN {any} ELSE {any} END ; CASE {i} WHEN {i} THEN {any} END
    if({b}, {any}, {any}) ; coalesce({any}, NULL, {any}) ; ifnull({any}, {any})
    nullif({any}, {any}) ; least({any}, {any}) ; greatest({any}, {any}, {any})
"""
COLUMNS = {"i": "nm", "f": "xy", "s": "su", "b": "pq", "t": "ab", "d": ["a::DATE"]}
COLUMNS |= {"w": ["words"], "l": ["ns"]}
LITERALS = {
    "i": ["0", "2", "-3", "7"],
    "f": ["0.1e0", "-2.5e0", "3e0"],
    "s": ["'a'", "''", "'ab'"],
    "b": ["true", "false"],
    "t": ["TIMESTAMP '2000-02-29 12:00:00'"],
    "d": ["DATE '1999-12-31'"],
}
UNITS = ["year", "quarter", "month", "week", "day", "hour", "minute", "second"]


def forms(text):
    return [one.strip() for one in re.split(r" ; |\n", text) if one.strip()]


def generate(rng, kind, depth, form=None, group="({})"):
    if form is None and depth == 0:
        is_literal = kind in LITERALS and rng.random() < 0.2
        return group.format(rng.choice(LITERALS[kind])) if is_literal else rng.choice(COLUMNS[kind])
    if form is None:
        is_generic = kind in LITERALS and rng.random() < 0.2
        form = rng.choice(forms(OF_ANY_TYPE if is_generic else FORMS[kind]))
    any_kind = kind if form in forms(OF_ANY_TYPE) else rng.choice(list(LITERALS))

    def fill(match):
        if match[1] == "unit":
            return rng.choice(UNITS)
        inner = any_kind if match[1] == "any" else match[1]
        return generate(rng, inner, rng.randrange(depth), group=group)

    return group.format(re.sub(r"\{(\w+)\}", fill, form))


def generated_table(seed):
    rng = random.Random(seed)

    def column(draw, rows=ROWS):
        return [None if rng.random() < 0.15 else draw() for _ in range(rows)]

    def lists(draw):
        return [column(draw, rng.randrange(4)) for _ in range(ROWS)]

    def whole():
        return rng.randint(-4, 12)

    def decimal():
        return rng.choice([0.0, 0.1, 0.5, -2.5, 1.0, 25.0, round(rng.uniform(-99, 99), 3)])

    def time():
        seconds = rng.choice([951_825_600, rng.randint(-(10**9), 2 * 10**9), rng.randint(0, 10**6)])
        return seconds * 10**6 + rng.choice([0, 250_000, rng.randrange(10**6)])

    def word():
        return rng.choice(WORDS)

    def flag():
        return rng.random() < 0.5

    scalars = {"nm": ("int", whole), "xy": ("float", decimal), "su": ("string", word)}
    scalars |= {"pq": ("bool", flag), "ab": ("timestamp", time)}
    return Table(
        **{name: (kind, column(draw)) for names, (kind, draw) in scalars.items() for name in names},
        ns=("int[]", lists(whole)),
        fs=("float[]", lists(decimal)),
        words=("string[]", lists(word)),
    )


def difference(table, sql, traced):
    """Returns the first row on which the two differ."""
    pairs = zip(
        table.ours(re.sub(r"\b(try|finite)\(", "(", sql), traced), table.theirs(sql), strict=True
    )
    return next(((sql, row, *pair) for row, pair in enumerate(pairs) if not agree(*pair)), None)


def with_a_column(rng, kind, depth, form=None):
    while True:
        sql = generate(rng, kind, depth, form)
        if re.search(r"\b([nmxysupqab]|ns|fs|words)\b", re.sub("'[^']*'", "", sql)):
            return sql


@pytest.fixture(scope="module")
def table():
    return generated_table(seed=1)


@pytest.mark.parametrize("kind", FORMS)
def test_every_form_equals_duckdb(table, kind):
    rng = random.Random(kind)
    all_forms = forms(FORMS[kind]) + (forms(OF_ANY_TYPE) if kind in LITERALS else [])
    expressions = [with_a_column(rng, kind, 1, form) for form in all_forms]
    assert not [found for sql in expressions if (found := difference(table, sql, traced=False))]


def test_the_forms_cover_every_function():
    written = " ".join([*FORMS.values(), OF_ANY_TYPE])
    functions = {name for name in FUNCTIONS if name.islower()}
    assert {name for name in functions if f"{name}(" not in written} == {"haversine"}


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 9))]
)
@pytest.mark.slow
def test_nested_expressions_equal_duckdb_in_an_optimised_graph(seed):
    rng, table = random.Random(seed), generated_table(seed)
    expressions = [with_a_column(rng, rng.choice("iffsbbtdr"), 3) for _ in range(30)]
    assert not [found for sql in expressions if (found := difference(table, sql, traced=True))]


@pytest.mark.slow
def test_operators_without_parentheses_bind_as_in_duckdb_or_are_refused():
    rng = random.Random(0)
    numbers = {name: ("int", [rng.randint(1, 3) for _ in range(40)]) for name in "abc"}
    flags = {name: ("bool", rng.choices([True, False, None], k=40)) for name in "pqr"}
    table = Table(**numbers, **flags)
    arithmetic = ["+", "-", "*", "/", "//", "%", "**", "^", "||", "=", "<", "** -"]
    logic = ["AND", "OR", "=", "<", "IS DISTINCT FROM", "AND NOT", "= NOT", "BETWEEN p AND"]
    tests = ["IS NULL", "IS NOT NULL", "IS TRUE", "IN (true)", "NOT IN (true)", "::BIGINT"]
    chains = [f"a {one} b {two} c" for one, two in itertools.product(arithmetic, repeat=2)]
    chains += [f"p {one} q {two} r" for one, two in itertools.product(logic, repeat=2)]
    chains += [f"p {one} q {test}" for one, test in itertools.product(logic, tests)]
    chains += [f"p {test} {one} q" for one, test in itertools.product(logic, tests)]
    chains += [f"{start} {one} b" for start in ("-a", "-2") for one in arithmetic]
    chains += [f"NOT p {rest}" for rest in [*tests, *(f"{one} q" for one in logic)]]
    chains += ["a || b LIKE '1%'", "a + b IN (2, 3)", "p = a IN (1)", "a < b IS NULL", "-a::DOUBLE"]
    compared = []
    for sql in chains:
        with contextlib.suppress(ExpressionError, duckdb.Error):
            compared.append(difference(table, sql, traced=False))
    assert len(compared) > 200
    assert not [found for found in compared if found]
