"""gdb commands for a live process or a core file. libramie must have its debugging information.

    ramie fibers             every fiber that has started, and what it waits for
    ramie backtrace FIBER    the stack of one, by its number in that list, its name or its address
"""

import gdb
from gdb.unwinder import Unwinder, register_unwinder

STAGGERS, STAGGER_BYTES = 16, 128  # as in runtime/sys/stack.c


def pointer_to(name, address):
    return gdb.Value(address).cast(gdb.lookup_type(name).pointer())


def word_at(address):
    return int(pointer_to("unsigned long", address).dereference())


def plain(value):
    """An _Atomic word, whose type gdb's Python cannot always convert."""
    return word_at(int(value.address))


def fibers():
    arena = gdb.parse_and_eval("'stack.c'::arenas")["lh_first"]
    header = gdb.lookup_type("struct ramie_stack").sizeof
    while arena:
        in_use = int(arena["all"]) & ~int(arena["cold"])
        for slot in (slot for slot in range(64) if in_use >> slot & 1):
            top = int(arena["base"]) + (slot + 1) * int(arena["stride"]) - slot % STAGGERS * STAGGER_BYTES
            fiber = pointer_to("struct ramie_stack", top - header)["fiber"]
            if fiber:
                yield fiber
        arena = arena["among_all"]["le_next"]


def name_of(fiber):
    return fiber["extra"]["name"].string(errors="replace").split("\0")[0] if fiber["extra"] else ""


def state_of(fiber):
    wait = fiber["wait"]
    if not (wait and plain(fiber["waiter"]["word"]) & 1):
        return "ready" if plain(fiber["context"]["sp"]) else "running"
    cases = (wait["cases"][i] for i in range(int(wait["count"])))
    awaited = [f"{case['kind']['name'].string()} {int(case['object']):#x}" for case in cases if case["kind"]]
    return "waiting: " + (", or ".join(awaited) or "sleep")


class FrameId:
    def __init__(self, sp, pc):
        self.sp, self.pc = sp, pc


class Graft(Unwinder):
    """Makes a parked fiber seem to be the caller of the thread's newest frame. No register of the
    process changes, so it works on a core file too."""

    def __init__(self):
        super().__init__("ramie")
        self.enabled = False
        self.saved = None

    def __call__(self, frame):
        if frame.level() != 0:
            return None
        is_x86 = "x86-64" in frame.architecture().name()
        pc, fp, red_zone = ("rip", "rbp", 128) if is_x86 else ("pc", "x29", 0)
        info = frame.create_unwind_info(FrameId(gdb.Value(0).cast(frame.read_register("sp").type), frame.read_register(pc)))
        values = {pc: word_at(self.saved), fp: word_at(self.saved + 8), "rsp" if is_x86 else "sp": self.saved + 16 + red_zone}
        for register, value in values.items():
            info.add_saved_register(register, gdb.Value(value).cast(frame.read_register(register).type))
        return info


graft = Graft()
register_unwinder(None, graft, replace=True)


def print_frames(frame):
    depth = 0
    while frame and frame.name() != "ramie_stack_root":
        place = frame.find_sal()
        where = f" at {place.symtab.filename}:{place.line}" if place.symtab else ""
        print(f"#{depth:<2} {frame.name() or hex(frame.pc())}{where}")
        frame, depth = frame.older(), depth + 1


def print_parked(sp):
    graft.saved, graft.enabled = sp, True
    gdb.invalidate_cached_frames()
    try:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        print_frames(frame.older())
    finally:
        graft.enabled = False
        gdb.invalidate_cached_frames()


def print_running(fiber):
    stack = fiber["nested"]["stack"] if fiber["nested"] else fiber["stack"]
    selected = gdb.selected_thread()
    try:
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            if int(stack["bottom"]) <= int(gdb.newest_frame().read_register("sp")) <= int(stack):
                print(f"On thread {thread.num}:")
                return print_frames(gdb.newest_frame())
    finally:
        selected.switch()
    raise gdb.GdbError("No thread is on that fiber's stack.")


class Ramie(gdb.Command):
    """Ramie's fibers."""

    def __init__(self):
        super().__init__("ramie", gdb.COMMAND_STACK, prefix=True)


class Fibers(gdb.Command):
    """List the fibers that have started."""

    def __init__(self):
        super().__init__("ramie fibers", gdb.COMMAND_STACK)

    def invoke(self, argument, from_terminal):
        for number, fiber in enumerate(fibers(), 1):
            print(f"{number:<4} {int(fiber):#x} {name_of(fiber)!r:<24} {state_of(fiber)}")


class Backtrace(gdb.Command):
    """Show a fiber's stack: ramie backtrace NUMBER|NAME|ADDRESS"""

    def __init__(self):
        super().__init__("ramie backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument, from_terminal):
        for number, fiber in enumerate(fibers(), 1):
            if argument and argument in (str(number), name_of(fiber), f"{int(fiber):#x}"):
                sp = plain(fiber["context"]["sp"])
                return print_parked(sp) if sp else print_running(fiber)
        raise gdb.GdbError("No such fiber; `ramie fibers` lists them.")


Ramie()
Fibers()
Backtrace()
