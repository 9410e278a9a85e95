"""Levels 4 and 5 on random networks, against a brute force that shares no code or library with the program."""

import random
from collections import Counter
from functools import cache
from itertools import combinations, permutations

from labeler.netconfig.dataset import make_questions
from labeler.netconfig.facts.reading import read_devices


class Lab:
    """Router n has the loopback 10.255.0.n. Segment s is 10.0.s.0/24, where it has 10.0.s.n, on Ethernet s."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.routers = range(1, chance.randint(4, 6))
        self.segments = [pair for pair in combinations(self.routers, 2) if chance.random() < 0.6]
        self.segments += [tuple(chance.sample(self.routers, 3))] * (chance.random() < 0.3)
        self.ends = [(n, s) for s, members in enumerate(self.segments) for n in members]
        self.cost = {end: chance.randint(1, 3) for end in self.ends}
        self.in_ospf = {n for n in self.routers if chance.random() < 0.85}
        self.passive = {end for end in self.ends if chance.random() < 0.1}
        # For a router and a loopback, or None for the default: the distance, and the next hop or None to discard.
        self.statics = {}
        for n, s in self.ends:
            if chance.random() < 0.3:
                hop = (chance.choice([m for m in self.segments[s] if m != n]), s) if chance.random() < 0.85 else None
                self.statics[n, chance.choice([None, *self.routers])] = chance.choice([1, 200]), hop

    def xml(self, n):
        def port(kind, name, ip, mask, more=""):
            ospf = f"<ospf><process-id><id>1</id><area>0</area></process-id>{more}</ospf>" * (n in self.in_ospf)
            address = f"<address><primary><address>{ip}</address><mask>{mask}</mask></primary></address>"
            return f"<{kind}><name>{name}</name><ip>{address}{ospf}</ip></{kind}>"

        own = [s for m, s in self.ends if m == n]
        ports = port("Loopback", 0, f"10.255.0.{n}", "255.255.255.255") + "".join(
            port("Ethernet", s, f"10.0.{s}.{n}", "255.255.255.0", f"<cost>{self.cost[n, s]}</cost>") for s in own
        )
        passive = "".join(f"<interface><name>Ethernet{s}</name></interface>" for s in own if (n, s) in self.passive)
        routes = ""
        for (m, target), (distance, hop) in self.statics.items():
            prefix, mask = (f"10.255.0.{target}", "255.255.255.255") if target else ("0.0.0.0", "0.0.0.0")
            tag, value = ("forwarding-address", f"10.0.{hop[1]}.{hop[0]}") if hop else ("interface", "Null0")
            entry = f"<prefix>{prefix}</prefix><mask>{mask}</mask><{tag}>{value}</{tag}><metric>{distance}</metric>"
            routes += f"<entry>{entry}</entry>" * (m == n)
        ospf = f"<ospf><id>1</id><passive-interface>{passive}</passive-interface></ospf>" * (n in self.in_ospf)
        config = f"<interface>{ports}</interface><ip><route>{routes}</route></ip><router>{ospf}</router>"
        return f'<device><name>{name_of(n)}</name><config xmlns="urn:ios">{config}</config></device>'

    def walks(self, walk, down):
        """Every OSPF path that begins so, as routers, each with its cost."""
        yield walk, 0
        for s, members in enumerate(self.segments):
            speakers = [n for n in members if n in self.in_ospf and not {(n, s)} & (self.passive | down)]
            for n in speakers if walk[-1] in speakers else []:
                if n not in walk:
                    yield from ((rest, cost + self.cost[walk[-1], s]) for rest, cost in self.walks([*walk, n], down))

    def next_routers(self, n, target, down):
        """`target` is a router, for its loopback, or else a segment's spare address or an address outside."""
        if (n, target[1:] and target[1]) in self.cost and target[0] == "segment":
            return set()
        if target[0] == "segment":
            last = {m: self.cost[m, target[1]] for m in self.segments[target[1]]}
        else:
            last = dict.fromkeys(target[1:], 0)
        walks = [
            (cost + last[walk[-1]], walk[1]) for walk, cost in self.walks([n], down) if walk[1:] and walk[-1] in last
        ]
        learned = {first for cost, first in walks if cost == min(walks)[0]}
        for key in [target[1], None] if target[0] == "router" else [None]:
            distance, hop = self.statics.get((n, key), (None, None))
            is_usable = distance and not (hop and (n, hop[1]) in down)
            if is_usable and not (learned and (key is None or distance > 110)):
                return {hop[0]} if hop else set()
        return learned

    def paths(self, source, target, down=frozenset()):
        def onwards(path):
            if path[-1] == target:
                return [path]
            after = sorted(self.next_routers(path[-1], ("router", target), down) - {*path})
            return [whole for n in after for whole in onwards([*path, n])]

        return [" → ".join(map(name_of, path)) for path in onwards([source])]

    def loops(self):
        targets = [("outside",), *(("router", n) for n in self.routers)]
        found = set()
        for target in [*targets, *(("segment", s) for s in range(len(self.segments)))]:
            after = {
                n: self.next_routers(n, target, frozenset()) - {n} for n in self.routers if ("router", n) != target
            }
            for size in range(2, len(self.routers) + 1):
                for ring in permutations(after, size):
                    if ring[0] == min(ring) and all(ring[i] in after[ring[i - 1]] for i in range(size)):
                        found.add(" → ".join(map(name_of, [*ring, ring[0]])))
        return sorted(found)


def name_of(n):
    return f"CE{n}" if n < 3 else f"R{n}"


def brute_force(lab, paths, metric, scope):
    src, dst, node, node1 = (int(scope.get(key, "0")[-1]) for key in ("src", "dst", "node", "node1"))
    if metric == "loop_detection":
        return f"발견: {', '.join(lab.loops())}" if lab.loops() else "없음"
    if metric == "policy_compliance_check":
        return all(scope["waypoint"] in path for path in paths(1, 2) + paths(2, 1))
    if metric == "k_failure_tolerance":
        listed = [f"경로{number}: {path}" for number, path in enumerate(paths(src, dst), 1)]
        return f"{len(listed)}개" + f" ({', '.join(listed)})" * bool(listed)
    if metric == "reachability_status" and not paths(src, dst):
        return "경로: 없음, 도달: 불가"
    (path,) = paths(src, dst)
    if metric == "asymmetric_path_check":
        (back,) = paths(dst, src)
        is_same = back.split()[::-1] == path.split()
        return f"대칭 (경로: {path})" if is_same else f"비대칭 (정방향: {path}, 역방향: {back})"
    if metric.endswith("failure_impact"):
        if node:
            down = {(n, s) for n, s in lab.ends if n == node or (node in lab.segments[s] and len(lab.segments[s]) == 2)}
        else:
            down = {(n, s) for n, s in lab.ends if f"Ethernet{s}" == scope["interface1"]}
            assert len(down) == 2 and node1 in dict(down)
        if not (after := paths(src, dst, frozenset(down))):
            return f"통신 단절 (현재경로: {path}, 대체경로 없음)"
        if after == [path]:
            return f"영향 없음 (현재경로: {path}가 장애{'장비' if node else '링크'} 미경유)"
        return f"경로 변경 (현재경로: {path}, 대체경로: {' and '.join(after)})"
    return {
        "traceroute_path": path,
        "bounded_path_length": path.count("→") + 1,
        "reachability_status": f"경로: {path}, 도달: 가능",
        "waypoint_check": f"{'경유함' if scope.get('waypoint', '?') in path else '경유 안함'} (경로: {path})",
    }[metric]


def test_every_answer_of_levels_4_and_5_is_that_of_a_brute_force(tmp_path):
    seen = Counter()
    for seed in range(40):
        lab, folder = Lab(seed), tmp_path / str(seed)
        folder.mkdir()
        for n in lab.routers:
            (folder / f"{n}.xml").write_text(lab.xml(n))
        paths = cache(lab.paths)
        for row in make_questions(read_devices(folder), seed):
            if row["level"] > 3:
                assert row["ground_truth_raw"] == brute_force(lab, paths, **row["evidence_hint"]), (
                    seed,
                    row["question"],
                )
                seen[row["ground_truth"].partition(" (")[0].partition(",")[0].partition(": CE")[0]] += 1
    outcomes = "경로: 없음|0개|2개|대칭|비대칭|경유함|경유 안함|영향 없음|경로 변경|통신 단절|없음|발견|true|false"
    assert [outcome for outcome in outcomes.split("|") if seen[outcome] < 3] == []
