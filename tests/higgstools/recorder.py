"""In place of the module `Higgs.predictions`: it keeps what it is given, so that tests can read it back.

Its couplings give no decays, and every cross section of its own is the sum of the squared couplings, in pb.
"""

import copy
from enum import Enum
from types import SimpleNamespace


def names(kind, text):
    return Enum(kind, {name: name for name in text.split()})


Decay = names("Decay", "uu dd cc ss tt bb ee mumu tautau WW ZZ Zgam gamgam gg directInv tb taunu")
Production = names("Production", "H vbfH HW HZ Htt Ht HtW Hpmtb brtHpb")
ChainDecay, Collider = names("ChainDecay", "Z W"), names("Collider", "LEP LHC13")
ReferenceModel = names("ReferenceModel", "SMHiggsInterp")
EffectiveCouplingCxns = SimpleNamespace(ppHpmtb=lambda collider, mass, right, left, top_decay: right**2 + left**2)
NeutralEffectiveCouplings = dict


def key(parts):
    return tuple(getattr(part, "name", part) for part in parts)


def SMHiggs(mass):
    return SimpleNamespace(totalWidth=lambda: 1.0)


SMHiggsInterp = SMHiggs


def effectiveCouplingInput(particle, couplings, *settings):
    particle.rates |= {("LHC13", mode.name): sum(abs(each) ** 2 for each in couplings.values()) for mode in Production}


class BsmParticle:
    def __init__(self, name, charge, cp):
        self.name, self.values, self.widths, self.rates = name, {}, {}, {}

    def id(self):
        return self.name

    def mass(self):
        return self.values["mass"]

    def setMass(self, mass):
        self.values["mass"] = mass

    def setMassUnc(self, uncertainty):
        self.values["uncertainty"] = uncertainty

    def totalWidth(self):
        return sum(self.widths.values())

    def setTotalWidth(self, total):
        self.widths = {channel: self.br(*channel) * total for channel in self.widths if total}

    def setDecayWidth(self, *arguments):
        self.widths[key(arguments[:-1])] = arguments[-1]

    def br(self, *channel):
        return self.widths.get(key(channel), 0.0) / (self.totalWidth() or 1.0)

    def setCxn(self, collider, mode, rate):
        self.rates[key((collider, mode))] = rate

    def cxn(self, collider, mode):
        return self.rates.get(key((collider, mode)), 0.0)


class Predictions:
    def __init__(self):
        self.particles, self.pairs = {}, {}

    def addParticle(self, particle):
        return self.particles.setdefault(particle.id(), copy.deepcopy(particle))

    def particle(self, name):
        return self.particles[name]

    def setBsmPairCxn(self, *arguments):
        self.pairs[key(arguments[:-1])] = arguments[-1]

    def bsmPairCxn(self, *pair):
        return self.pairs[key(pair)]
