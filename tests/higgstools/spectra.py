"""A made-up spectrum of a model with two doublets, in the forms that generators write."""

YUKAWAS = {25: (1.0, 1.0), 35: (-0.2, 5.0), 36: (0.2j, 5j)}  # to t, and to b and tau
DECAYS = {
    25: (
        4e-3,
        {
            (5, -5): 0.57,
            (4, -4): 0.03,
            (15, -15): 0.06,
            (21, 21): 0.08,
            (24, -24): 0.23,
            (23, 23): 0.028,
            (22, 22): 0.002,
        },
    ),
    35: (2.0, {(5, -5): 0.3, (15, -15): 0.05, (6, -6): 0.4, (25, 25): 0.1, (1000022, 1000022): 0.1}),
    36: (2.5, {(5, -5): 0.3, (15, -15): 0.05, (6, -6): 0.4, (25, 23): 0.1, (1000024, -1000024): 0.15}),
    37: (2.0, {(6, -5): 0.8, (-15, 16): 0.1, (25, 24): 0.1}),
    6: (1.4, {(5, 24): 1.0}),
    1000022: (0.0, {}),
    1000024: (1e-3, {(1000022, 24): 1.0}),
}


def spectrum(heavy=500.0, generator="Other", squared=False, decays=None, gluons=0.25, more=""):
    power, prefix = (2, "HiggsBoundsInput") if squared else (1, "")
    masses = {25: 125.09, 35: heavy, 36: heavy + 1, 37: heavy + 6, 1000022: 100.0, 1000024: 200.0}
    lines = ["BLOCK SPINFO", f" 1 {generator}", "BLOCK ALPHA", " -0.197", "BLOCK MASS"]
    lines += [f" {code} {mass}" for code, mass in masses.items()]
    lines.append(f"BLOCK {prefix}HiggsCouplingsFermions")
    for code, (up, down) in YUKAWAS.items():
        for fermion, value in {6: up, 4: up, 2: up, 5: down, 3: down, 1: down, 15: down, 13: down, 11: down}.items():
            lines.append(f" {value.real**power} {value.imag**power} 3 {code} {fermion} {fermion}")
    lines.append(f"BLOCK {prefix}HiggsCouplingsBosons")
    for code in YUKAWAS:
        lines += [f" {float(code == 25)} 3 {code} {boson} {boson}" for boson in (24, 23, 22)]
        lines.append(f" {(1.0 if code == 25 else gluons) ** power} 3 {code} 21 21")
    lines.append(f" {0.9**power} 3 35 36 23")
    for code, table in (DECAYS | (decays or {})).items():
        if table:
            lines.append(f"DECAY {code} {table[0]}")
            lines += [f" {share} {len(key)} {' '.join(map(str, key))}" for key, share in table[1].items()]
    return ("\n".join(lines) + "\n" + more).encode()
