from rich.console import Console

from streamphi.core.map_report import Context, Item, LongRun, MapReport, Since, StateCounts
from streamphi.views.drawing import tree


def report(contexts, **changes):
    fields = {
        **{"seq": 9, "name": "tree-1", "kind": "tree", "description": "a tree", "memory": 2},
        **{"criterion": "conditional", "cost_bits": 2, "data_bits": 1, "penalty_bits": 1},
        **{"within_theorem": True, "fields": [], "transitions": [], "candidates": []},
        **{"states": len(contexts), "contexts": contexts, "long_run": LongRun({}, 0)},
    }
    return MapReport(**fields | changes)


def state(context, **counts):
    meaning = Context([symbol and Item(symbol) for symbol in context])
    return StateCounts(
        id=0, state=" ".join(map(str, context)), meaning=meaning, context=context, counts=counts
    )


def lines(drawing):
    console = Console(width=200, color_system=None)
    with console.capture() as captured:
        console.print(drawing)
    return captured.get().replace("\N{MULTIPLICATION SIGN}", "x").splitlines()


def test_a_tree_branches_on_the_latest_event_first():
    contexts = [
        state(["fill"], cap=1900, jam=100),
        state(["jam", "clear"], jam=8, restart=92),
        state(["inspect", "clear"], fill=5),
        state(["jam", "jam", "restart"], fill=3),
        state([None, "clear"], fill=1),
    ]
    assert lines(tree(report(contexts, states=4), current="jam clear"))[3].endswith("8% ◀ now")
    assert lines(tree(report(contexts, states=4))) == [
        "tree-1: 4 states, a tree",
        "├── after fill → cap 95%, jam 5%  2,000x",
        "├── after …, clear",
        "│   ├── after jam, clear → restart 92%, jam 8%  100x",
        "│   └── after inspect, clear → fill 100%  5x",
        "└── after jam x2, restart → fill (3 times)  3x",
    ]


def test_a_machine_lists_its_states_and_says_how_many_are_left_out():
    contexts = [
        StateCounts(id=n, state=f"{n} since jam", meaning=Since("jam", n, False), counts={"run": 5})
        for n in range(4)
    ]
    drawn = tree(report(contexts, name="since-jam-89", kind="machine", states=90), most=2)
    assert lines(drawn)[1:] == [
        "├── right after jam → run 100%  5x",
        "├── 1 event after jam → run 100%  5x",
        "└── and 88 less used",
    ]


def test_markup_and_control_codes_in_symbols_stay_text():
    contexts = [state(["[red]a[/]"], **{"\x1b[2J\n": 1}), state(["b"], b=1)]
    assert lines(tree(report(contexts)))[1] == r"├── after [red]a[/] → \x1b[2J\n (once)  1x"
