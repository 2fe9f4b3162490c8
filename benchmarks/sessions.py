"""Finding abnormal sessions: labelled HDFS logs, simulated changes, and streams with no faults."""

import random
from itertools import compress, pairwise
from statistics import fmean

import numpy as np

from benchmarks import streams
from streamphi import Event, Learner

PROCESSES, OTHERS = ("process_helpdesk", "process_sepsis"), ("log_hadoop", "click_fifa")
BASELINES = {
    "Unseen sets": lambda symbols: {frozenset(symbols)},
    "Unseen symbols": set,
    "Unseen pairs": lambda symbols: set(pairwise([None, *symbols])),
}
END, DEFAULT_WARM_UP, ANSWERS, SHUFFLES = "END", 100, 20, 5


def read(folder, name):
    """Each case's symbols and label, in the order in which the cases end."""
    cases, ended = {}, []
    for row in streams.rows(folder, name):
        cases.setdefault(row["case"], []).append(row["symbol"])
        if row["symbol"] == END:
            ended.append((cases.pop(row["case"]), row.get("label")))
    return [symbols for symbols, _ in ended], [label for _, label in ended]


def ours(sessions, warm_up, abnormal=None):
    """Whether each session is flagged. Given `abnormal`, the first signatures get their label."""
    learner, flags, answered = Learner(end_symbols=[END], warm_up=warm_up), [], set()
    for at, symbols in enumerate(sessions):
        alerts = learner.learn([Event(symbol, key=str(at)) for symbol in symbols]).alerts
        raised = [a for a in alerts if a.kind == "session" and a.state == "raised"]
        flags.append(bool(raised))
        for alert in raised if abnormal else ():
            if len(answered) < ANSWERS and alert.signature not in answered:
                answered.add(alert.signature)
                learner.label(alert.signature, normal=not abnormal[at])
    return flags


def baseline(features, sessions, warm_up):
    """Flags what the sessions that began in the warm-up didn't have, and learns nothing later."""
    seen, flags, events = set(), [], 0
    for symbols in sessions:
        if events < warm_up:
            seen |= features(symbols)
        flags.append(not features(symbols) <= seen)
        events += len(symbols)
    return flags


def row(title, sessions, warm_up, figure):
    flags = [baseline(features, sessions, warm_up) for features in BASELINES.values()]
    return [title, *map(figure, [ours(sessions, warm_up), *flags])]


def f1(abnormal, start):
    def figure(flags):
        found = sum(flag and bad for flag, bad in zip(flags[start:], abnormal[start:], strict=True))
        false, missed = sum(flags[start:]) - found, sum(abnormal[start:]) - found
        return (
            f"{2 * found / max(2 * found + false + missed, 1):.3f} ({false} false, {missed} missed)"
        )

    return figure


def settled(start):
    """The sessions from `start` until every later run of 500 has under 1% flagged."""

    def figure(flags):
        loud = [at for at in range(start, len(flags) - 499) if sum(flags[at : at + 500]) >= 5]
        if loud and loud[-1] == len(flags) - 500:
            return "never"
        return str(loud[-1] + 1 - start if loud else 0)

    return figure


def broken(symbols, dice, faults=("stops", "new symbol", "loses a step")):
    body, fault = symbols[:-1], dice.choice(faults)
    if fault == "stops":
        return [*body[: max(1, len(body) // 4)], END]
    if fault == "new symbol":
        return [*body[: len(body) // 2], "simulated fault", *body[len(body) // 2 :], END]
    return [*(symbol for symbol in body if symbol != body[-1]), END]


def with_incident(sessions, start, **how):
    """Every tenth session from `start` on is broken."""
    dice, abnormal = random.Random(1), [at >= start and at % 10 == 0 for at in range(len(sessions))]
    pairs = zip(sessions, abnormal, strict=True)
    return [broken(symbols, dice, **how) if bad else symbols for symbols, bad in pairs], abnormal


def hdfs_rows(sessions, labels):
    start, abnormal = labels.count("train"), [label == "abnormal" for label in labels]
    warm_up = sum(map(len, sessions[:start]))
    yield row("F1 after the clean start", sessions, warm_up, f1(abnormal, start))

    mixed, bad = sessions[start:], abnormal[start:]
    figure = f1(bad, len(mixed) // 5)
    yield row("F1 with no clean start, last four fifths", mixed, DEFAULT_WARM_UP, figure)
    orders = [random.Random(seed).sample(range(len(mixed)), len(mixed)) for seed in range(SHUFFLES)]
    others = [([mixed[at] for at in order], [bad[at] for at in order]) for order in orders]
    worst = min(f1(b, len(mixed) // 5)(ours(s, DEFAULT_WARM_UP)) for s, b in others)
    yield [f"The same, the worst of {SHUFFLES} shuffles", worst, *["-"] * 3]
    yield [
        "In the file's order, with 20 labels",
        figure(ours(mixed, DEFAULT_WARM_UP, bad)),
        *["-"] * 3,
    ]

    normal = [s for s, is_bad in zip(sessions, abnormal, strict=True) if not is_bad][: start + 2000]
    release = normal[:start] + [[s[0], "simulated release", *s[1:]] for s in normal[start:]]
    yield row("Simulated release: sessions until under 1%", release, warm_up, settled(start))
    for fault in ("new symbol", "stops"):
        incident, bad = with_incident(normal, start, faults=[fault])

        def caught(flags, bad=bad):
            return f"{sum(f and b for f, b in zip(flags, bad, strict=True))} of {sum(bad)}"

        yield row(f"Simulated incident ({fault}): flagged", incident, warm_up, caught)


def flagged_late(flags):
    late = flags[len(flags) // 2 :]
    return f"{sum(late) / len(late):.2%}"


def other_rows(folder, most):
    for name in (name for name in (*PROCESSES, *OTHERS) if name in streams.names(folder)):
        sessions = read(folder, name)[0][:most]
        yield row(f"`{name}`: flagged in the last half", sessions, DEFAULT_WARM_UP, flagged_late)
        start = len(sessions) // 2
        faulty, bad = with_incident(sessions, start)
        title = f"`{name}`: F1 on simulated faults, after a clean half"
        yield row(title, faulty, sum(map(len, sessions[:start])), f1(bad, start))


def cases_row(folder, name, most):
    """The file as it is, with its cases under way together. The rules see them as they end."""
    rows = streams.rows(folder, name)[:most]
    learner = Learner(end_symbols=[END])
    learner.learn_many([row["symbol"] for row in rows], keys=[row["case"] for row in rows])
    cases, sessions = len({row["case"] for row in rows}), read(folder, name)[0]
    flags = [baseline(features, sessions, DEFAULT_WARM_UP) for features in BASELINES.values()]
    shares = [learner.totals().sessions_flagged / cases, *map(fmean, flags)]
    return [f"`{name}`: cases flagged", *(f"{share:.2%}" for share in shares)]


def auc(scores, abnormal):
    """The chance that an abnormal session scores above a normal one."""
    scores, abnormal = np.array(scores), np.array(abnormal)
    leads = scores[abnormal, None] - scores[~abnormal]
    return f"{(np.sign(leads).mean() + 1) / 2:.3f}"


def score_row(title, sessions, abnormal, start):
    """After a clean start. The simple rule is the share of a session's pairs that this lacked."""
    learner = Learner(end_symbols=[END], warm_up=sum(map(len, sessions[:start])))
    learner.judged_sessions()
    keys = [str(at) for at, symbols in enumerate(sessions) for _ in symbols]
    learner.learn_many([symbol for symbols in sessions for symbol in symbols], keys=keys)
    judged = {int(each.key): each.score for each in learner.judged_sessions()}
    seen = {pair for symbols in sessions[:start] for pair in pairwise(symbols)}
    unseen = [fmean(pair not in seen for pair in pairwise(each)) for each in sessions[start:]]
    scores = [judged.get(at, 0.0) for at in range(start, len(sessions))]
    return [title, auc(scores, abnormal[start:]), auc(unseen, abnormal[start:])]


def shuffled_rows(folder, most):
    """Every tenth session of the second half has its events shuffled."""
    for name in (name for name in (*OTHERS, "alarm_alpi") if name in streams.names(folder)):
        sessions, dice = read(folder, name)[0][:most], random.Random(1)
        start = len(sessions) // 2
        bad = [at >= start and at % 10 == 0 for at in range(len(sessions))]
        for symbols in compress(sessions, bad):
            symbols[:-1] = dice.sample(symbols[:-1], len(symbols) - 1)
        yield score_row(f"`{name}`, with simulated faults", sessions, bad, start)


def main(options):
    most, scored = 40 if options.quick else None, []
    header, labelled = ["", "streamphi", *BASELINES], options.folder.parent / "labelled"
    if "sessions_hdfs" in streams.names(labelled):
        sessions, labels = read(labelled, "sessions_hdfs")
        step = 20 if options.quick else 1
        sessions, labels = sessions[::step], labels[::step]
        streams.print_table(header, hdfs_rows(sessions, labels))
        abnormal = [label == "abnormal" for label in labels]
        scored.append(score_row("`sessions_hdfs`", sessions, abnormal, labels.count("train")))
    else:
        print(f"{labelled} has no sessions_hdfs.csv.gz, so its table is left out.\n")
    streams.print_table(header, other_rows(options.folder, most))
    logs = (name for name in streams.names(labelled) if name.startswith("cases"))
    streams.print_table(header, (cases_row(labelled, name, most and 50 * most) for name in logs))
    scored += shuffled_rows(options.folder, most)
    streams.print_table(["AUC of the score", "streamphi", "Share of unseen pairs"], scored)
