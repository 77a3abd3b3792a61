"""The plugin contracts: all that a plugin imports from the core. See docs/plugins.md."""

from bsmscout.errors import InputError, OptionError, PointFailed, Unphysical, require, suggest
from bsmscout.expression import Expression, plain_name
from bsmscout.plugin.arrays import Bools, Columns, Floats, Ints, State
from bsmscout.plugin.axis import Axis
from bsmscout.plugin.boxmap import BoxMap
from bsmscout.plugin.calculator import Calculator, CalculatorContext, Outcome, PointCalculator
from bsmscout.plugin.compiling import compiled
from bsmscout.plugin.constraint import Bound, Combination, Constraint, Interval
from bsmscout.plugin.detector import Detector, DetectorContext
from bsmscout.plugin.feedback import Feedback
from bsmscout.plugin.function_calculator import Discovery, FunctionCalculator
from bsmscout.plugin.hooks import hookimpl
from bsmscout.plugin.likelihood import CHI2_TOTAL, Likelihood, Term, residuals_of
from bsmscout.plugin.loss import Loss
from bsmscout.plugin.options import Column, Duration, InputFile, MachinePath, Number, Options, Saver, locate
from bsmscout.plugin.output_reader import OutputReader
from bsmscout.plugin.presence import Presence
from bsmscout.plugin.sampler import Findings, Proposal, RunSampler, Sampler, StreamSampler
from bsmscout.plugin.sampler_context import SamplerContext, Seeds
from bsmscout.plugin.state import StateFields
from bsmscout.plugin.variables import Shape, Variable
from bsmscout.status import Status
from bsmscout.text_codes import as_floats, as_texts, decode_text, encode_text

__all__ = [
    "CHI2_TOTAL",
    "Axis",
    "Bools",
    "Bound",
    "BoxMap",
    "Calculator",
    "CalculatorContext",
    "Column",
    "Columns",
    "Combination",
    "Constraint",
    "Detector",
    "DetectorContext",
    "Discovery",
    "Duration",
    "Expression",
    "Feedback",
    "Findings",
    "Floats",
    "FunctionCalculator",
    "InputError",
    "InputFile",
    "Interval",
    "Ints",
    "Likelihood",
    "Loss",
    "MachinePath",
    "Number",
    "OptionError",
    "Options",
    "Outcome",
    "OutputReader",
    "PointCalculator",
    "PointFailed",
    "Presence",
    "Proposal",
    "RunSampler",
    "Sampler",
    "SamplerContext",
    "Saver",
    "Seeds",
    "Shape",
    "State",
    "StateFields",
    "Status",
    "StreamSampler",
    "Term",
    "Unphysical",
    "Variable",
    "as_floats",
    "as_texts",
    "compiled",
    "decode_text",
    "encode_text",
    "hookimpl",
    "locate",
    "plain_name",
    "require",
    "residuals_of",
    "suggest",
]
