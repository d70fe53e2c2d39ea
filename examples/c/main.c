/* Correct one event from C.
 *
 *     correct MAP VALUE... [KEY]
 *
 * It takes a value for each of the map's inputs and perhaps one integer that identifies the event.
 */
#include <pyqmap/pyqmap.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_INPUTS = 256 }; /* of any map */

static int fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  return 1;
}

static int correct(const pyqmap_map* map, size_t n_words, char** words) {
  const size_t n_inputs = pyqmap_n_inputs(map);
  double values[MOST_INPUTS], results[MOST_INPUTS];
  int64_t key = 0;
  if (n_words != n_inputs && n_words != n_inputs + 1) return fail("give a value for each input");
  for (size_t index = 0; index < n_words; ++index) {
    char* end;
    if (index < n_inputs)
      values[index] = strtod(words[index], &end);
    else
      key = strtoll(words[index], &end, 10);
    if (*end || end == words[index]) return fail("an argument is not a number");
  }

  if (pyqmap_map_event(map, values, results, &key, n_words - n_inputs) != PYQMAP_OK)
    return fail(pyqmap_last_error());
  for (size_t target = 0; target < pyqmap_n_targets(map); ++target)
    printf("%s %.17g\n", pyqmap_target(map, target, NULL), results[target]);
  return 0;
}

int main(int argc, char** argv) {
  pyqmap_map* map;
  if (argc < 2) return fail("usage: correct MAP VALUE... [KEY]");
  if (pyqmap_load(argv[1], &map) != PYQMAP_OK) return fail(pyqmap_last_error());
  const int status = correct(map, (size_t)argc - 2, argv + 2);
  pyqmap_free(map);
  return status;
}
