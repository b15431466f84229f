"""Translates a kernel's PTX into `run_thread`, the C function that `machine.c` calls.

A thread runs until it must wait for others. It then stores where it stopped and returns, and the next call resumes
there. Only the integer instructions that our kernels compile to are known. Any other raises, and is never skipped.
"""

from support.ptx.parser import Label, address, elements

_SPECIAL_REGISTERS = {"%tid.x": "tid", "%ctaid.x": "machine->program", "%laneid": "tid % WARP", "global_smem": "0"}
_OPERATORS = {"add": "+", "sub": "-", "and": "&", "or": "|", "xor": "^"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_COMPARISONS |= {"lo": "<", "ls": "<=", "hi": ">", "hs": ">="}
# How an atomic operation or a warp reduction combines two values.
_REDUCTIONS = {"min": "{a} < {b} ? {a} : {b}", "max": "{a} > {b} ? {a} : {b}", "add": "{a} + {b}"}
_WHOLE_WARP = 0xFFFFFFFF


class UnsupportedInstructionError(NotImplementedError):
    pass


def translate(entry):
    """The C source of `run_thread`, and how many registers a thread needs."""
    translator = _Translator(entry)
    lines = [translator.statement(statement) for statement in entry.body]
    resumes = [f"case {number}: goto resume_{number};" for number in range(1, translator.num_pauses + 1)]
    source = [
        "static Pause run_thread(Machine *machine, Thread *thread, u32 tid) {",
        "u64 *registers = thread->registers, *warp_values = machine->exchange + tid / WARP * WARP;",
        f"switch (thread->resume_at) {{ {' '.join(resumes)} }}",
        *lines,
        "return FINISHED; }",
    ]
    return "\n".join(source), len(translator.registers)


def _bits(ptx_type):
    return 8 if ptx_type == "pred" else int(ptx_type[1:])


def _c_type(ptx_type):
    if ptx_type[0] not in "pbus":
        raise UnsupportedInstructionError(f"the type {ptx_type}")
    return f"{'s' if ptx_type[0] == 's' else 'u'}{_bits(ptx_type)}"


def _c_label(name):
    return "label_" + name.replace("$", "")


def _require(condition):
    if not condition:
        raise UnsupportedInstructionError("this form of it")


class _Translator:
    """Each instruction's method takes its modifiers and then its operands, and returns C statements."""

    def __init__(self, entry):
        self.registers, self.num_pauses = {}, 0
        self._parameters = [parameter.name for parameter in entry.parameters]
        self._labels_seen = set()

    def statement(self, statement):
        if isinstance(statement, Label):
            self._labels_seen.add(statement.name)
            return f"{_c_label(statement.name)}:;"
        try:
            code = self._instruction(statement.name, statement.modifiers, statement.operands)
        except UnsupportedInstructionError as error:
            raise UnsupportedInstructionError(f"`{statement.text}`: teach the translator {error}") from None
        guard = f"if ({self._read(statement.guard, 'pred')}) " if statement.guard else ""
        return f"{guard}{{ {code} }} /* {statement.text} */"

    def _instruction(self, name, modifiers, operands):
        if name in _OPERATORS:
            return self._arithmetic(_OPERATORS[name], modifiers, *operands)
        if name in ("min", "max"):
            return self._min_or_max(name, modifiers, *operands)
        if name in ("div", "rem"):
            return self._divide("/" if name == "div" else "%", modifiers, *operands)
        if not (method := getattr(self, f"_op_{name}", None)):
            raise UnsupportedInstructionError("this instruction")
        return method(modifiers, *operands)

    # Operands

    def _register(self, name):
        return f"registers[{self.registers.setdefault(name, len(self.registers))}]"

    def _read(self, operand, ptx_type):
        if operand.startswith("!"):
            return f"!{self._read(operand[1:], ptx_type)}"
        if operand in _SPECIAL_REGISTERS:
            value = f"({_SPECIAL_REGISTERS[operand]})"
        elif operand[0].isdigit() or operand[0] == "-":
            value = f"{int(operand.rstrip('U'), 0) % 2**64}ULL"
        else:
            _require("." not in operand)  # a special register that is not listed
            value = self._register(operand)
        return f"({value} & 1)" if ptx_type == "pred" else f"(({_c_type(ptx_type)}){value})"

    def _write(self, register, ptx_type, value):
        """A signed value is extended, as PTX does when a register is wider than the instruction's type."""
        return f"{self._register(register)} = ({_c_type(ptx_type)})({value});"

    def _pointer(self, modifiers, operand, count=1):
        """Declares `pointer`, to `count` checked values at an address."""
        (base, offset), c_type = address(operand), _c_type(modifiers[-1])
        is_shared = any(modifier.startswith("shared") for modifier in modifiers)
        space, base = ("shared", self._read(base, "u32")) if is_shared else ("global", self._read(base, "u64"))
        return f"{c_type} *pointer = {space}_memory(machine, {base} + {offset}, {count} * sizeof({c_type}));"

    def _pause(self, reason):
        self.num_pauses += 1
        return f"thread->resume_at = {self.num_pauses}; return {reason}; resume_{self.num_pauses}:;"

    # Arithmetic

    def _arithmetic(self, operator, modifiers, result, left, right):
        _require(len(modifiers) == 1)  # no carry, and no saturation
        (kind,) = modifiers
        return self._write(result, kind, f"(u64){self._read(left, kind)} {operator} {self._read(right, kind)}")

    def _min_or_max(self, name, modifiers, result, left, right):
        (kind,) = modifiers
        return self._write(result, kind, _REDUCTIONS[name].format(a=self._read(left, kind), b=self._read(right, kind)))

    def _divide(self, operator, modifiers, result, left, right):
        (kind,) = modifiers
        check = f'if (!{self._read(right, kind)}) fail(machine, "a division by zero");'
        return check + self._write(result, kind, f"{self._read(left, kind)} {operator} {self._read(right, kind)}")

    def _op_not(self, modifiers, result, value):
        return self._write(result, modifiers[-1], f"~{self._read(value, modifiers[-1])}")

    def _op_neg(self, modifiers, result, value):
        return self._write(result, modifiers[-1], f"-(u64){self._read(value, modifiers[-1])}")

    def _op_mul(self, modifiers, result, left, right):
        return self._op_mad(modifiers, result, left, right, "0")

    def _op_mad(self, modifiers, result, left, right, addend):
        part, kind = modifiers
        product = f"({kind[0]}128){self._read(left, kind)} * {self._read(right, kind)}"
        if part == "hi":
            product = f"{product} >> {_bits(kind)}"
        elif part == "wide":
            kind = f"{kind[0]}{2 * _bits(kind)}"
        return self._write(result, kind, f"({product}) + {self._read(addend, kind)}")

    def _op_shl(self, modifiers, result, value, amount):
        return self._shift("<<", modifiers, result, value, amount)

    def _op_shr(self, modifiers, result, value, amount):
        return self._shift(">>", modifiers, result, value, amount)

    def _shift(self, operator, modifiers, result, value, amount):
        """PTX clamps the amount to the type's width, where C leaves such a shift undefined."""
        (kind,) = modifiers
        clamped = _REDUCTIONS["min"].format(a=self._read(amount, "u32"), b=_bits(kind))
        wide = f"({_c_type(kind)[0]}128){self._read(value, kind)}"
        return self._write(result, kind, f"{wide} {operator} ({clamped})")

    def _op_bfe(self, modifiers, result, value, start, length):
        """Extracts a bit field, by moving it to the top of the word and back down."""
        (kind,) = modifiers
        spare_bits = f"({_bits(kind)} - {self._read(length, 'u32')})"
        at_top = f"(u64){self._read(value, kind)} << ({spare_bits} - {self._read(start, 'u32')})"
        return self._write(result, kind, f"({_c_type(kind)})({at_top}) >> {spare_bits}")

    def _op_setp(self, modifiers, result, left, right):
        _require(len(modifiers) == 2 and "|" not in result)
        comparison, kind = modifiers
        return self._write(
            result, "pred", f"{self._read(left, kind)} {_COMPARISONS[comparison]} {self._read(right, kind)}"
        )

    def _op_selp(self, modifiers, result, if_true, if_false, condition):
        (kind,) = modifiers
        choice = f"{self._read(condition, 'pred')} ? {self._read(if_true, kind)} : {self._read(if_false, kind)}"
        return self._write(result, kind, choice)

    # Moving data

    def _op_cvt(self, modifiers, result, value):
        _require(len(modifiers) == 2)  # no rounding, and no saturation
        return self._write(result, modifiers[0], self._read(value, modifiers[1]))

    def _op_cvta(self, modifiers, result, value):
        _require("global" in modifiers)
        return self._op_mov(modifiers, result, value)

    def _op_mov(self, modifiers, result, value):
        """A vector on either side stands for the parts of one word, the lowest first."""
        kind, targets, sources = modifiers[-1], elements(result), elements(value)
        if len(targets) == len(sources) == 1:
            return self._write(result, kind, self._read(value, kind))
        source_bits, target_bits = _bits(kind) // len(sources), _bits(kind) // len(targets)
        parts = [f"(u64){self._read(part, f'u{source_bits}')} << {i * source_bits}" for i, part in enumerate(sources)]
        writes = [self._write(part, f"u{target_bits}", f"word >> {i * target_bits}") for i, part in enumerate(targets)]
        return f"u64 word = {' | '.join(parts)}; {' '.join(writes)}"

    def _op_ld(self, modifiers, result, source):
        kind, targets = modifiers[-1], elements(result)
        if any(modifier.startswith("param") for modifier in modifiers):
            name, offset = address(source)
            value = f"machine->launch.parameters[{self._parameters.index(name)}] >> {8 * offset}"
            return self._write(result, kind, value)
        loads = [self._write(target, kind, f"pointer[{i}]") for i, target in enumerate(targets)]
        return self._pointer(modifiers, source, len(targets)) + " ".join(loads)

    def _op_st(self, modifiers, target, values):
        stores = [f"pointer[{i}] = {self._read(value, modifiers[-1])};" for i, value in enumerate(elements(values))]
        return self._pointer(modifiers, target, len(stores)) + " ".join(stores)

    def _op_atom(self, modifiers, result, target, value, replacement=None):
        """Threads run one at a time, so a plain update is atomic."""
        kind, operand = modifiers[-1], self._read(value, modifiers[-1])
        if "cas" in modifiers:
            update = f"before == {operand} ? {self._read(replacement, kind)} : before"
        else:
            _require(operations := _REDUCTIONS.keys() & set(modifiers))
            update = _REDUCTIONS[operations.pop()].format(a="before", b=operand)
        exchange = f"{_c_type(kind)} before = *pointer; *pointer = {update};"
        return self._pointer(modifiers, target) + exchange + self._write(result, kind, "before")

    # Control flow and synchronization

    def _op_ret(self, modifiers):
        return "return FINISHED;"

    def _op_bra(self, modifiers, label):
        count = "count_loop(machine, thread);" if label in self._labels_seen else ""
        return f"{count} goto {_c_label(label)};"

    def _op_bar(self, modifiers, _barrier_or_mask):
        _require("sync" in modifiers)
        return self._pause("WARP_SYNC" if "warp" in modifiers else "BARRIER")

    _op_barrier = _op_bar

    def _across_warp(self, value, kind, mask, combine):
        """Every lane offers a value, and runs `combine` once all have. None offers again before all have read."""
        check = f'if ({self._read(mask, "u32")} != {_WHOLE_WARP}U) fail(machine, "an exchange within part of a warp");'
        offer = f"machine->exchange[tid] = {self._read(value, kind)};"
        return f"{check} {offer} {self._pause('WARP_SYNC')} {{ {combine} }} {self._pause('WARP_SYNC')}"

    def _op_shfl(self, modifiers, result, value, lane, last_lane, mask):
        _, mode, kind = modifiers
        _require(
            mode in ("bfly", "idx", "up") and int(last_lane, 0) == (0 if mode == "up" else 31) and "|" not in result
        )
        lane = self._read(lane, "u32")
        source = {"bfly": f"tid ^ {lane}", "idx": lane, "up": f"tid % WARP < {lane} ? tid : tid - {lane}"}[mode]
        return self._across_warp(value, kind, mask, self._write(result, kind, f"warp_values[({source}) % WARP]"))

    def _op_redux(self, modifiers, result, value, mask):
        _, operation, kind = modifiers
        _require(operation in _REDUCTIONS)
        step = _REDUCTIONS[operation].format(a="total", b=f"({_c_type(kind)})warp_values[lane]")
        loop = f"{_c_type(kind)} total = warp_values[0]; for (u32 lane = 1; lane < WARP; lane++) total = {step};"
        return self._across_warp(value, kind, mask, loop + self._write(result, kind, "total"))
