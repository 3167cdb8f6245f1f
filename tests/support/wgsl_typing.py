"""What it means for a file to be typed in full."""

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.conversions import is_abstract
from wgslbuild.language.wgsl.names import Names
from wgslbuild.language.wgsl.program import analyse


def gaps(text, program=None):
    """Each problem, untyped expression, unresolved call, missing value and stray abstract type."""
    program = program or analyse(text)
    notes = [(problem.message, problem) for problem in program.problems]
    callees = set()
    unevaluated = set()
    for node in tree.walk(program.tree):
        if isinstance(node, tree.Call):
            callees.add(node.callee)
            if node not in program.calls:
                notes.append(("no callee", node))
        if not isinstance(node, tree.Expression) or node in callees:
            continue
        typed = program.expressions.get(node)
        if typed is None or typed.type.kind == "unknown":
            notes.append(("no type", node))
        elif typed.phase == "const" and typed.value is None and node not in unevaluated:
            notes.append(("no value", node))
        elif typed.phase in ("override", "runtime"):
            operands = [program.expressions.get(child) for child in (node, *node.children())]
            if any(operand and is_abstract(operand.type) for operand in operands):
                notes.append(("abstract at run time", node))
        if isinstance(node, tree.Binary) and node.operator in ("&&", "||"):
            unevaluated.update(tree.walk(node.right))
    return [f"{message}: {text[place.start : place.end][:100]}" for message, place in notes]


def reached_in_tree(module, entry):
    """The module-scope names that an entry point reaches, by the resolver and not the word scan."""
    names = Names(module)
    reached = [names.module_scope[entry]]
    for declaration in reached:
        reached += [used for used in names.uses[declaration] if used not in reached]
    return {declaration.name.text for declaration in reached}
