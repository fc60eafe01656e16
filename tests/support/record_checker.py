"""A checker of records in every format, written from docs/reference/record.md.

It shares no code with the product.
It checks everything but the verdicts, the looks and a beacon's proofs, and raises AssertionError at the first
thing that is wrong. It also draws each seed's case. It does not expand sweeps, so it knows no count of seeds
for a whole sweep.
"""

import hashlib
import json
import re
import unicodedata
from dataclasses import dataclass
from decimal import ROUND_HALF_EVEN, Decimal, localcontext
from fractions import Fraction
from pathlib import Path

ZEROS = "0" * 64


def sha(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def file_hash(path):
    data = path.read_bytes()
    return sha(data if b"\0" in data else data.replace(b"\r\n", b"\n"))


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def digits(some_hash):
    return f"{int(some_hash, 16) % 10**12:012}"


def stored(record, some_hash):
    return record / "pinned" / some_hash[:2] / some_hash


def journal(path, origin):
    """Each line's object, with its `hash` and the hash that it `follows`, by hash."""
    texts = path.read_bytes().splitlines() if path.exists() else []
    last_is_once = texts and texts.count(list(dict.fromkeys(texts))[-1]) == 1
    texts = list(dict.fromkeys(texts))
    hashes, lines, in_order = [origin, *map(sha, texts)], {}, True
    for before, text in zip(hashes, texts, strict=False):
        body, check = re.fullmatch(rb'(.*),"check":"([0-9a-f]{64})"\}', text).groups()
        follows = next((h for h in [before, *hashes] if sha(h.encode() + body) == check.decode()), None)
        assert follows, f"broken chain in {path.name}"
        in_order &= follows == before
        lines[sha(text)] = json.loads(text) | {"hash": sha(text), "follows": follows}
    assert not texts or (in_order and last_is_once) or len(courses(lines)) > 1, (
        f"lines out of order in {path.name}"
    )
    return lines


def leading_to(lines, head):
    course = []
    while head in lines:
        course.append(lines[head])
        head = lines[head]["follows"]
    return course[::-1]


def courses(lines):
    followed = {line["follows"] for line in lines.values()}
    return [leading_to(lines, head) for head in lines if head not in followed] or [[]]


def held_out_seeds(registration, nonce, seen):
    hypothesis = registration["frozen"]["hypothesis"]
    taken, seeds = {*seen, *hypothesis["seeds"]["design"]}, {}
    for scenario in sorted(registration["frozen"]["parameters"]):
        counts = hypothesis["seeds"]["per_scenario"]
        wanted = counts.get(scenario, hypothesis["seeds"]["heldout"])
        wanted = len(registration["held_out"][scenario]) if wanted == "all" else wanted
        seeds[scenario], i = [], 0
        while len(seeds[scenario]) < wanted:
            h = sha(f"seed:{registration['digest']}:{nonce}:{i}:{scenario}")
            seed = 1 + int(h[:16], 16) % (2**31 - 1)
            i += 1
            if seed not in taken:
                taken.add(seed)
                seeds[scenario].append(seed)
    return seeds


KINDS = {"choice", "integers", "uniform", "log_uniform", "log_integers", "pool"}


def distributions(value, key=""):
    if isinstance(value, dict) and key and KINDS & value.keys():
        yield key, value
    elif isinstance(value, dict):
        for name, member in value.items():
            yield from distributions(member, f"{key}.{name}" if key else name)
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from distributions(member, f"{key}[{index}]")


def drawn_value(distribution, seed, key):
    ((kind, given),) = distribution.items()
    h = int(sha(f"case:{seed}:{key}"), 16)
    u = h // 2**203 / 2**53
    if kind == "choice":
        return given[h % len(given)]
    a, b = map(int if kind.endswith("integers") else float, given)
    if kind == "integers":
        return a + h % (b - a + 1)
    if kind == "uniform":
        return min(b, a + (b - a) * u)
    with localcontext(prec=30, rounding=ROUND_HALF_EVEN):
        top, convert = (b + 1, int) if kind == "log_integers" else (b, float)
        return min(b, convert(Decimal(a) * ((Decimal(top) / Decimal(a)).ln() * Decimal(u)).exp()))


def whole(value):
    if isinstance(value, dict):
        return {key: whole(member) for key, member in value.items()}
    if isinstance(value, list):
        return [whole(member) for member in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def item_key(pool, row):
    """The key of a row of the pool, or of its group."""
    kind, text = "row", canonical(whole(row))
    if column := pool.get("group_by") or pool.get("id"):
        value = whole(row[column])
        value = value.strip() if isinstance(value, str) else canonical(value)
        kind, text = "column", f"{column}:{value[:-2] if re.fullmatch(r'-?[0-9]+[.]0', value) else value}"
    return sha(unicodedata.normalize("NFC", f"{kind}:{text}"))[:16]


def held_out_keys(record, registration, scenario):
    frozen = registration["frozen"]
    path = stored(record, frozen["pools"][scenario])
    assert file_hash(path) == frozen["pools"][scenario], "listing"
    (pool,) = (each for _, each in distributions(frozen["hypothesis"]["cases"][scenario]) if "pool" in each)
    bound = Fraction(pool.get("design", "20%").rstrip("% ")) / 100 * 2**64
    keys = [line[:16].decode() for line in path.read_bytes().splitlines()]
    # Where the record has the pool itself, the keys must follow from it.
    name, pins, expected = pool["pool"], frozen["pins"], keys
    if re.search(r"[*?\[]", name):
        expected = [pins[path][:16] for path in pins if Path(path).match(name)] if "**" not in name else keys
    elif name.endswith(".jsonl") and name in pins.keys() - registration["only_hashed"]:
        rows = stored(record, registration["exact"].get(name, pins[name])).read_bytes().splitlines()
        expected = [item_key(pool, json.loads(row)) for row in rows if row.strip()]
    assert keys == sorted(set(expected)), "listing"
    return [key for key in keys if int(key, 16) >= bound]


def cases_of(registration, seeds, is_own):
    """By (scenario, seed), each drawn value by its key. A pool's is the key of its item."""
    cases = {}
    for scenario, entry in registration["frozen"]["hypothesis"].get("cases", {}).items():
        spent = set(registration["spent"].get(scenario, []) if is_own else [])
        items = registration["held_out"].get(scenario, [])
        lists = [key for key in items if key not in spent], [key for key in items if key in spent]
        for seed in seeds.get(scenario, []):
            case = cases[scenario, seed] = {}
            for key, each in distributions(entry):
                if "pool" in each:
                    left = lists[0] or lists[1]
                    place = int(sha(f"item:{seed}"), 16) % len(left)
                    case[key], left[place] = left[place], left[-1]
                    left.pop()
                else:
                    case[key] = drawn_value(each, seed, key)
    return cases


@dataclass
class Course:
    """One copy's part in an attempt or a replication. `results` are by (scenario, arm, seed)."""

    id: str
    round: int
    attempt: int
    phrase: str | None
    results: dict
    seal: str | None
    cases: dict


def plan_of(registration, course):
    nonce, seeds = registration["nonce"], registration["seeds"]
    for line in course:
        if line["event"] in ("draw", "replicate"):
            kind = "replication" if line["event"] == "replicate" else registration["seed_source"]
            text = sha(bytes.fromhex(line["signature"])) if kind == "beacon" else line["phrase"]
            nonce = sha(f"{kind}:{text}")
            seeds = held_out_seeds(registration, nonce, ())
    cases = cases_of(registration, seeds, is_own=nonce == registration["nonce"])
    return cases, {
        "r" + sha(f"run:{nonce}:{seed}:{scenario}\n{arm}")[:16]: (scenario, arm, seed)
        for scenario in seeds
        for seed in seeds[scenario]
        for arm in registration["frozen"]["hypothesis"]["arms"]
    }


def lines_written(course, log):
    """The part of the result log that belongs to this course of a ledger."""
    marks = [line for line in course if "head" in line]
    if not marks:
        return []
    last = marks[-1]
    written = leading_to(log, last["head"])
    heads = [course[0]["hash"]] + [line["hash"] for line in written]
    for mark in marks:
        assert heads[mark["lines"] :][:1] == [mark["head"]], "result log differs from the ledger"
    head, after = last["head"], last["hash"] if last["event"] == "start" and last["format"] > 1 else None
    while last["event"] in ("start", "progress"):
        following = [line for line in log.values() if (line["follows"], line.get("after")) == (head, after)]
        if not following:
            break
        written.append(following[0])
        head, after = following[0]["hash"], None
    return written


def check_results(record, id, registration, its_courses):
    path = record / id / "results.jsonl"
    log, explained = journal(path, its_courses[0][0]["hash"]), set()
    for course in its_courses:
        events = " ".join(line["event"] for line in course)
        assert re.fullmatch(r"(freeze( draw)?|replicate)(( start( progress)*( stop)*)+( seal)?)?", events)
        assert path.exists() or "start" not in events or course[-1]["format"] == 1, "no result log"
        (cases, plan), started, final = plan_of(registration, course), set(), {}
        for line in lines_written(course, log):
            explained.add(line["hash"])
            for run_id in line.get("start", [line.get("run_id")]):
                assert run_id in plan and run_id not in final, "unplanned or repeated run"
            started.update(line.get("start", []))
            if "run_id" in line:
                assert line["run_id"] in started
                assert plan[line["run_id"]] == (line["scenario"], line["arm"], line["seed"])
                if line["status"] != "error":
                    final[line["run_id"]] = line["metrics"]
        seal = course[-1]["hash"] if course[-1]["event"] == "seal" else None
        if seal and "looks" not in registration["frozen"]["hypothesis"]["seeds"]:
            assert final.keys() == plan.keys(), "sealed too soon"
        phrase = next((line["phrase"] for line in course if "phrase" in line), None)
        results = {plan[run_id]: metrics for run_id, metrics in final.items()}
        yield Course(id, course[0]["round"], course[0]["attempt"], phrase, results, seal, cases)
    assert explained == log.keys(), "results that the ledger does not know"


def check_registration(folder, freeze):
    assert file_hash(folder / "registration.json") == freeze["sha256"], "registration"
    registration = json.loads((folder / "registration.json").read_bytes())
    frozen, only_hashed = registration["frozen"], set(registration["only_hashed"])
    assert sha(canonical(frozen)) == registration["digest"] == freeze["digest"], "digest"
    for name, expected in frozen["pins"].items():
        copy = folder / "pinned" / expected[:16] / Path(name).name
        if freeze["format"] > 2:
            copy = stored(folder.parents[1], registration["exact"].get(name, expected))
        assert name in only_hashed or file_hash(copy) == expected, "pinned copy"
    if "surroundings" in freeze:
        assert file_hash(folder / "surroundings.json") == freeze["surroundings"], "surroundings"
    pools = frozen.get("pools", {})
    return registration | {
        "held_out": {name: held_out_keys(folder.parents[1], registration, name) for name in pools}
    }


def read_chains(record, older):
    """The courses of each attempt and replication, by id."""
    chains = {}
    for line in older:
        if line["event"] != "pilot":
            chains.setdefault(f"round{line['round']}/attempt{line['attempt']}", [[]])[0].append(line)
    for id, (course,) in chains.items():
        chains[id] = [
            course + own for own in courses(journal(record / id / "ledger.jsonl", course[-1]["hash"]))
        ]
    for folder in record.glob("round*/attempt*"):
        id = folder.relative_to(record).as_posix()
        if id not in chains and not (folder / "pending").exists():
            chains[id] = courses(journal(folder / "ledger.jsonl", ZEROS))
            assert chains[id][0], "a freeze without its ledger line"
            first = chains[id][0][0]
            assert id == f"round{first['round']}/attempt{first['attempt']}-{digits(first['sha256'])}"
        for inner in folder.glob("replication-*"):
            found = chains[f"{id}/{inner.name}"] = courses(
                journal(inner / "ledger.jsonl", chains[id][0][0]["hash"])
            )
            assert found[0] and inner.name == f"replication-{digits(found[0][0]['hash'])}"
    return chains


def read_pilots(record, older):
    """Each pilot's seeds, by the hash that stands for it: that of its ledger line, or of its file."""
    seeds = {}
    for line in older:
        if line["event"] == "pilot":
            assert file_hash(record / f"round{line['round']}/pilot{line['pilot']}.json") == line["sha256"], (
                "pilot"
            )
            seeds[line["hash"]] = line["seeds"]
    for path in record.glob("round*/pilot*-*.json"):
        assert path.stem.endswith(digits(file_hash(path))), "pilot"
        seeds[file_hash(path)] = json.loads(path.read_bytes())["seeds"]
    return seeds


def check_courses(study):
    """Every course of every attempt and replication."""
    record = Path(study, "record")
    ledger = journal(record / "ledger.jsonl", ZEROS)
    older = [line for line in ledger.values() if line["format"] == 1]
    chains, pilots = read_chains(record, older), read_pilots(record, older)
    lines = {line["hash"]: line for each in chains.values() for course in each for line in course}
    assert all(line["prev"] == line["follows"] for line in [*older, *lines.values()])
    assert len(older) < len(ledger) or all(line["format"] == 1 for line in lines.values()), "closing line"
    for line in lines.values():
        for name, hashes in line.get("saw", {}).items():
            texts = (record / name).read_bytes().splitlines()
            assert set(hashes) <= {*map(sha, texts), file_hash(record / name)}, f"{name} was cut"
    assert all((record / path.name.replace("_", "/")).exists() for path in record.glob("index/*")), "index"
    freezes = {id: each[0][0] for id, each in chains.items() if each[0][0]["event"] == "freeze"}
    registrations = {id: check_registration(record / id, freeze) for id, freeze in freezes.items()}
    for id, freeze in freezes.items():
        saw = {h for hashes in freeze.get("saw", {}).values() for h in hashes}
        for head in [freeze["prev"]] if freeze["format"] == 1 else freeze["saw"].get("ledger.jsonl", []):
            saw |= {line["hash"] for line in leading_to(ledger, head)}
        seen = [other for other in freezes if any(line["hash"] in saw for c in chains[other] for line in c)]
        assert freeze["attempt"] == 1 + sum(freezes[other]["round"] == freeze["round"] for other in seen)
        taken = {seed for h in saw for seed in pilots.get(h, [])}
        for other in map(registrations.get, seen):
            taken.update(other["frozen"]["hypothesis"]["seeds"]["design"], *other["seeds"].values())
        own = registrations[id]
        is_local = own["seed_source"] == "local"
        assert own["seeds"] == (held_out_seeds(own, own["nonce"], taken) if is_local else {}), "seeds"
    return [
        course
        for id, each in chains.items()
        for course in check_results(record, id, registrations[id.partition("/replication")[0]], each)
    ]


def check_record(study):
    """For a study without merges: the final results and the seal's hash, each by (round, attempt)."""
    attempts = [course for course in check_courses(study) if "replication" not in course.id]
    attempts.sort(key=lambda course: (course.round, course.attempt))
    results = {(course.round, course.attempt): course.results for course in attempts}
    return results, {(course.round, course.attempt): course.seal for course in attempts if course.seal}
