/* One point through micrOMEGAs 5 or 6. bsmscout compiles this in the model's folder.
 *
 *   driver SPECTRUM FAST BEPS VIRTUAL_BELOW SLHA_WIDTHS DIRECT_DETECTION [PDG code of an allowed candidate]...
 *
 * micrOMEGAs prints to standard output too, so each of our lines starts with MARK. There is one process per point,
 * because the library keeps the masses of an earlier spectrum unless a soft term has changed.
 */
#include <sys/wait.h>

#include "../include/micromegas.h"
#include "../include/micromegas_aux.h"

#define MARK "\n@bsmscout "
#define SAY(...) (printf(MARK __VA_ARGS__), printf("\n"))
#define NUCLEON_MASS 0.939     /* GeV */
#define PB_GEV2 3.8937966e8    /* (hbar c)^2 */

#ifdef HAS_LESHINPUT
extern int lesHinput(char *path);
#endif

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

/* The mean over particle and antiparticle, in pb (arXiv:0803.2360). */
static double cross_section(const double amplitude[2], double spin_factor) {
  double reduced = NUCLEON_MASS * Mcdm / (NUCLEON_MASS + Mcdm);
  double squared = (amplitude[0] * amplitude[0] + amplitude[1] * amplitude[1]) / 2;
  return spin_factor * 4 / M_PI * PB_GEV2 * reduced * reduced * squared;
}

int main(int argc, char **argv) {
  if (argc < 7) return 2;
  ForceUG = 0;
  nPROCSS = 0;
  VWdecay = VZdecay = 0;
  useSLHAwidth = atoi(argv[5]);

  for (int i = 0; i < nModelParticles; i++)
    if (strncmp(ModelPrtcls[i].name, "~~", 2) == 0) return SAY("failed the model has two dark sectors"), 0;

  int error = 0;
#ifdef HAS_LESHINPUT /* A model from SARAH reads its spectrum by itself. */
  if ((error = lesHinput(argv[1]))) return SAY("failed lesHinput returned %d", error), 0;
#endif
  char name[256] = "";
  if (sortOddParticles(name)) return SAY("failed cannot calculate %s", name), 0;

  int spin2, charge3, colour;
  int pdg = qNumbers(name, &spin2, &charge3, &colour);
  if (charge3 != 0 || colour != 1) return SAY("unphysical the LSP is charged or coloured: %d", abs(pdg)), 0;
  int allowed = argc == 7;
  for (int i = 7; i < argc; i++) allowed |= abs(atoi(argv[i])) == abs(pdg);
  if (!allowed) return SAY("unphysical the LSP is %d", abs(pdg)), 0;
  SAY("dm_pdg %d", abs(pdg));
  SAY("dm_mass %.17g", Mcdm);

  if (Mcdm < atof(argv[4])) {
    VWdecay = VZdecay = 1;
    cleanDecayTable();
  }

  double freeze_out = NAN;
  double omega = darkOmega(&freeze_out, atoi(argv[2]), atof(argv[3]), &error);
  if (error) return SAY("failed darkOmega gave error code %d", error), 0;
  SAY("Omega %.17g", omega);
  SAY("Xf %.17g", freeze_out);

  if (atoi(argv[6])) {
    double proton_si[2], proton_sd[2], neutron_si[2], neutron_sd[2];
    error = nucleonAmplitudes(name, proton_si, proton_sd, neutron_si, neutron_sd);
    if (error) return SAY("failed nucleonAmplitudes gave error code %d", error), 0;
    SAY("si_proton_pb %.17g", cross_section(proton_si, 1));
    SAY("si_neutron_pb %.17g", cross_section(neutron_si, 1));
    SAY("sd_proton_pb %.17g", cross_section(proton_sd, 3));
    SAY("sd_neutron_pb %.17g", cross_section(neutron_sd, 3));
  }
  SAY("done");
  return 0;
}
