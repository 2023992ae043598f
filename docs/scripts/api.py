"""A griffe extension that documents the runtime signatures, with shared parameters and simplified types."""

import ast
import inspect
import re
import typing

import griffe
from links import PUBLIC_MEMBERS, add_api_links

from annimpute._core.options import expand_aliases

CLASS_PATHS = {member: path for path, member in PUBLIC_MEMBERS.items() if inspect.isclass(member)}


def format_annotation(annotation):
    """Format `annotation` without its validation constraints and private module paths."""
    annotation = expand_aliases(annotation)
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if isinstance(annotation, typing.TypeVar):
        return "AnnData | DataFrame | ndarray"
    if origin is typing.Annotated:
        return format_annotation(arguments[0])
    if origin is typing.Union:
        return " | ".join(dict.fromkeys(map(format_annotation, arguments)))
    if origin is typing.Literal:
        return " | ".join(map(repr, arguments))
    if origin in (list, set, dict) and typing.Any not in arguments:
        return f"{origin.__name__}[{', '.join(map(format_annotation, arguments))}]"
    if origin is not None:
        return origin.__name__
    if isinstance(annotation, str | typing.ForwardRef):
        return getattr(annotation, "__forward_arg__", annotation)
    return "None" if annotation in (None, type(None)) else CLASS_PATHS.get(annotation, annotation.__name__)


def build_griffe_function(function, module):
    def parse_annotation(annotation):
        node = ast.parse(format_annotation(annotation), mode="eval").body
        return griffe.get_expression(node, module, parse_strings=False)

    signature = inspect.signature(function)
    parameters = (
        griffe.Parameter(
            parameter.name,
            annotation=parse_annotation(parameter.annotation),
            kind=griffe.ParameterKind[parameter.kind.name.lower()],
            default=None if parameter.default is parameter.empty else repr(parameter.default),
        )
        for parameter in signature.parameters.values()
    )
    griffe_function = griffe.Function(
        function.__name__,
        parameters=griffe.Parameters(*parameters),
        returns=parse_annotation(signature.return_annotation),
    )
    docstring = re.sub(" *# doctest:.*", "", inspect.getdoc(function))
    griffe_function.docstring = griffe.Docstring(add_api_links(docstring), parent=griffe_function)
    return griffe_function


class RuntimeSignatures(griffe.Extension):
    def on_instance(self, *, obj, **_):
        if obj.docstring:
            obj.docstring.value = add_api_links(obj.docstring.value)

    def on_package(self, *, pkg, **_):
        for path, member in PUBLIC_MEMBERS.items():
            if not inspect.isclass(member):
                parent, _, name = path.rpartition(".")
                module = pkg.modules_collection[parent]
                # `set_member` would redirect the aliases of a private module of the same name to this function.
                module.members[name] = build_griffe_function(member, module)
                module.members[name].parent = module
