"""A checker of records, written from docs/record.md. It shares no code with the product.

It checks everything but the verdicts, and raises AssertionError at the first thing that is wrong.
"""

import hashlib
import json
import re
from pathlib import Path


def sha(data):
    return hashlib.sha256(data.encode() if isinstance(data, str) else data).hexdigest()


def file_hash(path):
    data = path.read_bytes()
    return sha(data if b"\0" in data else data.replace(b"\r\n", b"\n"))


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False)


def journal(path, previous):
    """Each line's object and hash."""
    lines = path.read_bytes().splitlines() if path.exists() else []
    found = []
    for line in lines:
        body, check = re.fullmatch(rb'(.*),"check":"([0-9a-f]{64})"\}', line).groups()
        assert sha(previous.encode() + body) == check.decode(), f"broken chain in {path.name}"
        previous = sha(line)
        found.append((json.loads(line), previous))
    return found


def held_out_seeds(registration, taken):
    hypothesis = registration["frozen"]["hypothesis"]
    taken.update(hypothesis["seeds"]["design"])
    seeds = {}
    for scenario in sorted(hypothesis["scenarios"]):
        wanted = hypothesis["seeds"]["per_scenario"].get(scenario, hypothesis["seeds"]["heldout"])
        seeds[scenario], i = [], 0
        while len(seeds[scenario]) < wanted:
            h = sha(f"seed:{registration['digest']}:{registration['nonce']}:{i}:{scenario}")
            seed = 1 + int(h[:16], 16) % (2**31 - 1)
            i += 1
            if seed not in taken:
                taken.add(seed)
                seeds[scenario].append(seed)
    return seeds


def check_attempt(folder, freeze, freeze_hash, marks, taken):
    assert file_hash(folder / "registration.json") == freeze["sha256"], "registration"
    registration = json.loads((folder / "registration.json").read_bytes())
    frozen = registration["frozen"]
    assert sha(canonical(frozen)) == registration["digest"] == freeze["digest"], "digest"
    for name, expected in frozen["pins"].items():
        if name not in registration["only_hashed"]:
            assert file_hash(folder / "pinned" / expected[:16] / Path(name).name) == expected, "pinned copy"
    assert registration["seeds"] == held_out_seeds(registration, taken), "seeds"
    plan = {
        "r" + sha(f"run:{registration['nonce']}:{seed}:{scenario}\n{arm}")[:16]: (scenario, arm, seed)
        for scenario, seeds in registration["seeds"].items()
        for seed in seeds
        for arm in frozen["hypothesis"]["arms"]
    }
    log = journal(folder / "results.jsonl", freeze_hash)
    started, final = set(), {}
    for line, _ in log:
        for run_id in line.get("start", [line.get("run_id")]):
            assert run_id in plan and run_id not in final, "unplanned or repeated run"
        if "start" in line:
            started.update(line["start"])
            continue
        assert line["run_id"] in started and plan[line["run_id"]] == (
            line["scenario"],
            line["arm"],
            line["seed"],
        )
        if line["status"] != "error":
            final[line["run_id"]] = line["metrics"]
    heads = [freeze_hash] + [line_hash for _, line_hash in log]
    for mark in marks:
        assert heads[mark["lines"] :][:1] == [mark["head"]], "result log differs from the ledger"
    events = [mark["event"] for mark in marks]
    if events[-1:] != ["start"]:
        assert len(log) == (marks[-1]["lines"] if marks else 0), "results that the ledger does not know"
    if "seal" in events:
        assert events.index("seal") == len(events) - 1 and final.keys() == plan.keys(), "seal"
    return {plan[run_id]: metrics for run_id, metrics in final.items()}


def check_record(study):
    """Returns the final metrics by (round, attempt) and (scenario, arm, seed), and the seals' hashes."""
    record = Path(study, "record")
    ledger = journal(record / "ledger.jsonl", "0" * 64)
    taken, results, seals, previous = set(), {}, {}, "0" * 64
    for line, line_hash in ledger:
        assert line["format"] == 1 and line["prev"] == previous
        previous, folder = line_hash, record / f"round{line['round']}"
        key = line["round"], line.get("attempt")
        if line["event"] == "pilot":
            assert file_hash(folder / f"pilot{line['pilot']}.json") == line["sha256"], "pilot"
            taken.update(line["seeds"])
        elif line["event"] == "freeze":
            assert line["attempt"] == 1 + sum(number == line["round"] for number, _ in results)
            marks = [m for m, _ in ledger if "head" in m and (m["round"], m["attempt"]) == key]
            results[key] = check_attempt(folder / f"attempt{key[1]}", line, line_hash, marks, taken)
        elif line["event"] == "seal":
            seals[key] = line_hash
    folders = [folder for folder in record.glob("round*/attempt*") if not (folder / "pending").exists()]
    assert len(folders) == len(results), "a freeze without its ledger line"
    return results, seals
