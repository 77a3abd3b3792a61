/* One point through micrOMEGAs 5 or 6. bsmscout compiles this in the model's folder.
 *
 *   driver [SETTING=VALUE | TASK]... -- [VARIABLE=VALUE]...
 *
 * micrOMEGAs prints to standard output too, so each of our lines starts with MARK. There is one process per point,
 * because the library keeps the masses of an earlier spectrum unless a soft term has changed.
 */
#include <sys/wait.h>

#include "../include/micromegas.h"
#include "../include/micromegas_aux.h"

#define MARK "\n@bsmscout "
#define SAY(...) (printf(MARK __VA_ARGS__), printf("\n"))
#define STOP(...) (SAY(__VA_ARGS__), exit(0))
#define NUCLEON_MASS 0.939     /* GeV */
#define PB_GEV2 3.8937966e8    /* (hbar c)^2 */
#define OMEGA_OBSERVED 0.120   /* Planck, arXiv:1807.06209 */
#define LEP_ENERGY 208.0       /* GeV */
#define Z_TO_QUARKS 0.699      /* the branching ratio (Particle Data Group) */
#define INTEGRATOR_WARNINGS 7  /* The bits of darkOmega's error code that the manual of version 6 calls warnings. */

#ifdef fracCDM2 /* version 5 */
#define CANDIDATE(sector) ((sector) == 1 ? CDM1 : CDM2)
#define FRACTION(sector) ((sector) == 1 ? 1 - fracCDM2 : fracCDM2)
#else
#define CANDIDATE(sector) ((sector) <= Ncdm ? CDM[sector] : NULL)
#define FRACTION(sector) (fracCDM[sector])
#endif

extern int lesHinput(char *path);          /* the MSSM */
extern int readSLHA(char *path, int mode); /* the NMSSM */
extern int nmssmEWSB(void);

static char **words, **variables;
static char lightest[256];

/* The library compiles each process at its first use, through system(). This one takes the place of the C library's,
 * to say when that starts and ends: the time is no part of the point's. */
int system(const char *command) {
  if (!command) return 1;
  int compiling = strstr(command, "/sbin/new") || strstr(command, "/bin/s_calchep");
  int status = -1;
  if (compiling) SAY("compiling");
  fflush(NULL);
  pid_t shell = fork();
  if (shell == 0) {
    execl("/bin/sh", "sh", "-c", command, (char *)NULL);
    _exit(127);
  }
  if (shell > 0) waitpid(shell, &status, 0);
  if (compiling) SAY("compiled");
  fflush(stdout);
  return status;
}

/* The value of a setting, "" for a task, or NULL if the command line has neither. */
static char *given(const char *name) {
  size_t length = strlen(name);
  for (char **word = words; strcmp(*word, "--"); word++)
    if (!strncmp(*word, name, length) && strchr("=", (*word)[length])) return *word + length + !!(*word)[length];
  return NULL;
}

static int listed(const char *setting, int pdg) {
  char code[16];
  sprintf(code, ",%d,", abs(pdg));
  return given(setting) && strstr(given(setting), code);
}

/* Set the variables, or else check that the model has left them as they were set. */
static void pass_variables(int set) {
  for (char **word = variables; *word; word++) {
    char name[100];
    double value, held;
    if (sscanf(*word, "%99[^=]=%lf", name, &value) != 2) exit(2);
    if (set && assignVal(name, value)) STOP("failed the compiled model has no variable %s", name);
    if (!set && (findVal(name, &held) || held != value)) STOP("failed the model sets the variable %s by itself", name);
  }
}

static void load_point(void) {
  char *spectrum = given("spectrum");
  int error = 0;
  pass_variables(1);
#if defined(HAS_LESHINPUT)
  error = lesHinput(spectrum);
#elif defined(HAS_READSLHA)
  error = spectrum ? readSLHA(spectrum, 0) : nmssmEWSB();
  if (error == -2) STOP("unphysical the spectrum has SPINFO 4");
#endif /* A model from SARAH reads its spectrum by itself. */
  if (error) STOP("failed reading the spectrum gave error code %d", error);
  if (sortOddParticles(lightest)) STOP("failed cannot calculate %s", lightest);
  if (spectrum && !slhaValExists("BSMSCOUT", 1, 1)) STOP("failed the model does not read %s", spectrum);
  pass_variables(0);
}

static void check_candidate(char *name, const char *suffix) {
  int spin2, charge3, colour;
  int pdg = abs(qNumbers(name, &spin2, &charge3, &colour));
  if ((charge3 != 0 || colour != 1) && (name == lightest || pWidth(name, NULL) == 0))
    STOP("unphysical the LSP is charged or coloured: %d", pdg);
  if (name == lightest && given("lsp") && !listed("lsp", pdg)) STOP("unphysical the LSP is %d", pdg);
  SAY("dm_pdg%s %d", suffix, pdg);
  SAY("dm_mass%s %.17g", suffix, fabs(pMass(name)));
}

static void allow_virtual_bosons(void) {
  if (VWdecay) return;
  VWdecay = VZdecay = 1;
  cleanDecayTable();
}

static void leading_channel(const char *name, aChannel *channels) {
  aChannel *best = channels;
  for (aChannel *each = channels; each && each->weight != 0; each++)
    if (each->weight > best->weight) best = each;
  if (!best || best->weight == 0) return;
  SAY("%s %s %s -> %s %s", name, best->prtcl[0], best->prtcl[1], best->prtcl[2], best->prtcl[3]);
  SAY("%s_share %.17g", name, best->weight);
}

static double relic_density(void) {
  int fast = atoi(given("fast")), error = 0, two = CANDIDATE(1) && CANDIDATE(2);
  double beps = atof(given("beps")), freeze_out = NAN;
#ifdef DARKOMEGA2_HAS_ERROR
  double omega = two ? darkOmega2(fast, beps, &error) : darkOmega(&freeze_out, fast, beps, &error);
#else
  double omega = two ? darkOmega2(fast, beps) : darkOmega(&freeze_out, fast, beps, &error);
#endif
  if (error & ~INTEGRATOR_WARNINGS || (error && !(omega > 0))) STOP("failed darkOmega gave error code %d", error);
  SAY("Omega %.17g", omega);
  SAY("Omega_warning %d", error);
  SAY("Xf %.17g", freeze_out);
  for (int sector = 1; sector <= 2; sector++)
    if (CANDIDATE(sector)) SAY("Omega_%d %.17g", sector, omega * FRACTION(sector));
  if (given("channel") && omega > 0 && printChannels(freeze_out, 1, beps, 1, NULL) > 0)
    leading_channel("channel", omegaCh);
  return omega;
}

static void annihilation_today(void) {
  int error = 0;
  double sigma_v = calcSpectrum(0, NULL, NULL, NULL, NULL, NULL, NULL, &error);
  if (error) STOP("failed calcSpectrum gave error code %d", error);
  SAY("sigma_v %.17g", sigma_v);
  leading_channel("channel_today", vSigmaCh);
}

/* The mean over particle and antiparticle, in pb (arXiv:0803.2360). */
static void nucleon_cross_sections(char *name, const char *suffix) {
  const char *kinds[4] = {"si_proton", "sd_proton", "si_neutron", "sd_neutron"};
  double amplitude[4][2], mass = fabs(pMass(name)), reduced = NUCLEON_MASS * mass / (NUCLEON_MASS + mass);
  int error = nucleonAmplitudes(name, amplitude[0], amplitude[1], amplitude[2], amplitude[3]);
  if (error) STOP("failed nucleonAmplitudes gave error code %d", error);
  for (int i = 0; i < 4; i++) {
    double squared = (amplitude[i][0] * amplitude[i][0] + amplitude[i][1] * amplitude[i][1]) / 2;
    if (!isfinite(squared)) STOP("failed the amplitude on nucleons is not a number");
    SAY("%s_pb%s %.17g", kinds[i], suffix, (i % 2 ? 3 : 1) * 4 / M_PI * PB_GEV2 * reduced * reduced * squared);
  }
}

/* The recast experiments of arXiv:2003.08621. */
static void direct_detection(double omega) {
  struct { const char *name; unsigned experiments; } tests[] = {
    {"dd_pvalue_xenon1t", XENON1T_2018}, {"dd_pvalue_darkside", DarkSide_2018},
    {"dd_pvalue_pico", PICO_2019},       {"dd_pvalue_cresst", CRESST_2019},
#ifdef LZ5Tmedian
    {"dd_pvalue_lz", LZ5Tmedian},
#endif
  };
  char *experiment = "";
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++)
    if (given(tests[i].name)) SAY("%s %.17g", tests[i].name, DD_pval(tests[i].experiments, Maxwell, &experiment));
  if (given("dd_pvalue")) {
    SAY("dd_pvalue %.17g", DD_pval(AllDDexp, Maxwell, &experiment));
    SAY("dd_experiment %s", experiment);
  }
  if (given("dd_pvalue_rescaled")) {
    rhoDM *= fmin(1, omega / OMEGA_OBSERVED);
    SAY("dd_pvalue_rescaled %.17g", DD_pval(AllDDexp, Maxwell, &experiment));
  }
}

/* The width that the library's Zinvisible tests. In version 6.0, that function leaves out the last dark sector. */
static void invisible_z(void) {
  char *z = pdg2name(23), channel[100];
  if (!z) STOP("failed the model has no Z boson");
  double width = 0;
  for (int sector = 1; sector <= 2; sector++) {
    char *name = CANDIDATE(sector);
    if (!name || 2 * fabs(pMass(name)) >= pMass(z)) continue;
    txtList decays;
    double total = pWidth(z, &decays);
    snprintf(channel, sizeof channel, "%s,%s", name, antiParticle(name));
    width += total * findBr(decays, channel);
  }
  SAY("z_invisible_width %.17g", width);
}

/* In pb: e+ e- -> `heavier` and the candidate's antiparticle, then `heavier` -> candidate + quarks. */
static double lep_signal(char *candidate, char *heavier) {
  char text[200];
  txtList decays = NULL;
  double heavy = fabs(pMass(heavier)), light = fabs(pMass(candidate));
  if (heavy <= light || heavy + light >= LEP_ENERGY) return 0;
  pWidth(heavier, &decays);
  snprintf(text, sizeof text, "%s,%s", candidate, pdg2name(23));
  double hadronic = findBr(decays, text) * Z_TO_QUARKS;
  for (int quark = 1; quark <= 5; quark++) {
    if (!pdg2name(quark)) continue;
    snprintf(text, sizeof text, "%s,%s,%s", candidate, pdg2name(quark), pdg2name(-quark));
    hadronic += findBr(decays, text);
  }
  if (hadronic == 0) return 0;
  snprintf(text, sizeof text, "%s,%s->%s,%s", pdg2name(11), pdg2name(-11), heavier, antiParticle(candidate));
  numout *process = newProcess(text);
  int error = !process;
  double production = process ? cs22(process, 1, LEP_ENERGY / 2, -1, 1, &error) : 0;
  if (error || !isfinite(production)) STOP("failed cannot calculate %s", text);
  return production * hadronic;
}

/* The limit of OPAL (hep-ex/0401026), as the manual defines it for LspNlsp_LEP. That function misses the decays through
 * a virtual Z in version 5.2, and passes every model that has a Z in version 6.0. */
static void lep_search(void) {
  if (!pdg2name(11) || !pdg2name(23)) STOP("failed the model has no electron or no Z boson");
  double total = 0, largest = 0, limit = INFINITY;
  for (int sector = 1; sector <= 2; sector++)
    for (int i = 0; CANDIDATE(sector) && i < nModelParticles; i++) {
      char *candidate = CANDIDATE(sector), *heavier = ModelPrtcls[i].name, *anti = antiParticle(candidate);
      if (heavier[0] != '~' || ModelPrtcls[i].q3 || ModelPrtcls[i].cdim != 1) continue;
      double signal = lep_signal(candidate, heavier) + (strcmp(anti, candidate) ? lep_signal(anti, heavier) : 0);
      if (strcmp(heavier, ModelPrtcls[i].aname)) signal *= 2; /* the charge-conjugate process */
      if (signal > largest) largest = signal, limit = fabs(pMass(heavier)) > 100 ? 0.1 : 0.5;
      total += signal;
    }
  SAY("lep_pb %.17g", total);
  SAY("lep_excluded %d", total > limit);
}

/* A particle's decays, as an SLHA table. The library lists them as "5.8E-01  h -> b,B". */
static void decay_table(ModelPrtclsStr *particle) {
  txtList decays = NULL;
  double width = pWidth(particle->name, &decays);
  SAY("slha DECAY %d %.17g", particle->NPDG, width);
  for (; decays; decays = decays->next) {
    char *daughters = strdup(strstr(decays->txt, "->") + 2), codes[200] = "";
    int count = 0;
    for (char *name = strtok(daughters, ", "); name; name = strtok(NULL, ", "), count++)
      sprintf(codes + strlen(codes), " %d", name[0] == '#' ? atoi(name + 1) : pNum(name));
    SAY("slha %.17g %d%s", atof(decays->txt), count, codes);
    free(daughters);
  }
}

int main(int argc, char **argv) {
  for (words = variables = argv + 1; *variables && strcmp(*variables, "--"); variables++) continue;
  if (!*variables++) return 2;
  ForceUG = 0;
  nPROCSS = 0;
  setenv("nParProc", "1", 1); /* From version 5.3, each worker would otherwise compile on all cores. */
  VWdecay = VZdecay = 0;
  useSLHAwidth = atoi(given("slha_widths"));
  load_point();

  const char *suffix[3] = {"", "_1", "_2"};
  char *candidate[3] = {lightest, CANDIDATE(1), CANDIDATE(2)};
  int last = given("sectors") ? 2 : 0;
  for (int i = 0; i <= last; i++)
    if (candidate[i]) check_candidate(candidate[i], suffix[i]);
  if (given("slha")) { /* before any calculation moves the scale of the running masses */
    SAY("slha BLOCK MASS");
    for (int i = 0; i < nModelParticles; i++) SAY("slha %d %.17g", ModelPrtcls[i].NPDG, pMass(ModelPrtcls[i].name));
  }
  if (fabs(pMass(lightest)) < atof(given("virtual_below"))) allow_virtual_bosons();

  double omega = given("relic") ? relic_density() : NAN;
  if (given("sigma_v")) annihilation_today();
  for (int i = 0; i <= last; i++)
    if (given("nucleon") && candidate[i]) nucleon_cross_sections(candidate[i], suffix[i]);
  direct_detection(omega);

  if (given("z_invisible") || given("lep") || given("decays")) allow_virtual_bosons(); /* as for h -> W W* */
  if (given("z_invisible")) invisible_z();
  if (given("lep")) lep_search();
  for (int i = 0; i < nModelParticles; i++)
    if (listed("decays", ModelPrtcls[i].NPDG)) decay_table(ModelPrtcls + i);
  SAY("done");
  return 0;
}
