/* pyqmap's C interface: load a saved map, and correct simulated events with it.
 *
 * A map never changes, so any number of threads may use one at the same time. The library starts
 * no thread. Results have the bits that Python gives, whatever the program's floating-point
 * settings, and a call leaves those and the exception flags as they were. See docs/cpp.md.
 */
#ifndef PYQMAP_PYQMAP_H
#define PYQMAP_PYQMAP_H

#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(pyqmap_EXPORTS)
#define PYQMAP_API __declspec(dllexport)
#elif defined(__GNUC__)
#define PYQMAP_API __attribute__((visibility("default")))
#else
#define PYQMAP_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct pyqmap_map pyqmap_map;

/* Later versions may add codes, so test for PYQMAP_OK. */
typedef enum pyqmap_status {
  PYQMAP_OK = 0,
  PYQMAP_BAD_ARGUMENT = 1, /* a pointer is null, a size is absurd, or a name is unknown */
  PYQMAP_CANNOT_READ = 2,  /* the file cannot be opened or read */
  PYQMAP_NOT_A_MAP = 3,    /* it is a file of another kind */
  PYQMAP_NEWER_FORMAT = 4, /* a later pyqmap wrote it */
  PYQMAP_DAMAGED = 5,      /* it is cut short, altered, or past a limit */
  PYQMAP_NO_MEMORY = 6
} pyqmap_status;

/* Why this thread's latest failed call failed. The text lasts until its next failure. */
PYQMAP_API const char* pyqmap_last_error(void);

/* Set *map to a new map, or to null on failure. The map keeps no reference to `data`. */
PYQMAP_API pyqmap_status pyqmap_load(const char* path, pyqmap_map** map);
PYQMAP_API pyqmap_status pyqmap_from_bytes(const void* data, size_t size, pyqmap_map** map);

/* Release a map that was loaded, with its replicas and variations. `map` may be null. */
PYQMAP_API void pyqmap_free(pyqmap_map* map);

/* The inputs are the controls, then the targets. */
PYQMAP_API size_t pyqmap_n_inputs(const pyqmap_map* map);
PYQMAP_API size_t pyqmap_n_targets(const pyqmap_map* map);

/* A name in UTF-8, which ends with a zero byte and lasts as long as the map; or null if there is
 * no such index. Unless `length` is null, it gets the name's length in bytes. */
PYQMAP_API const char* pyqmap_input(const pyqmap_map* map, size_t index, size_t* length);
PYQMAP_API const char* pyqmap_target(const pyqmap_map* map, size_t index, size_t* length);

/* A map's replicas give its statistical uncertainty, and its variations the systematic ones. A
 * variation's name lasts as long as the map, and is null if there is no such index. */
PYQMAP_API size_t pyqmap_n_replicas(const pyqmap_map* map);
PYQMAP_API size_t pyqmap_n_variations(const pyqmap_map* map);
PYQMAP_API const char* pyqmap_variation_name(const pyqmap_map* map, size_t index);

/* Set the last argument to a replica or a variation, or to null on failure. It is a map with the
 * same inputs, codes and draws. It belongs to `map` and lasts as long, so do not free it. The first
 * call for each lays it out, and later ones only look it up. */
PYQMAP_API pyqmap_status pyqmap_replica(const pyqmap_map* map, size_t index,
                                        const pyqmap_map** replica);
PYQMAP_API pyqmap_status pyqmap_variation(const pyqmap_map* map, const char* name,
                                          const pyqmap_map** variation);

/* Set *code to the number that stands for a category's label among an event's values, or to NaN on
 * failure. Both texts are in UTF-8. A number that is no code of the category gives NaN results. */
PYQMAP_API pyqmap_status pyqmap_code(const pyqmap_map* map, const char* control, const char* label,
                                     double* code);

/* Set *covered to 1 if both training samples had events like this one, and else to 0. `values` has
 * a number for each input. The map corrects other events too, but by extrapolation. */
PYQMAP_API pyqmap_status pyqmap_covers(const pyqmap_map* map, const double* values, int* covered);

/* Correct one event, without allocating: values[input] to results[target]. The `key_size` integers
 * at `key` identify the event, for the draws of atoms and steps. With none, its values do. */
PYQMAP_API pyqmap_status pyqmap_map_event(const pyqmap_map* map, const double* values,
                                          double* results, const int64_t* key, size_t key_size);

/* Correct `n` events: inputs[input][event] to results[target][event], with key[part][event].
 * A result may replace an input's column. */
PYQMAP_API pyqmap_status pyqmap_map_events(const pyqmap_map* map, size_t n,
                                           const double* const* inputs, double* const* results,
                                           const int64_t* const* key, size_t key_size);

/* The same, with results rounded as Python rounds a float32 column: inward at a bound. */
PYQMAP_API pyqmap_status pyqmap_map_events_float(const pyqmap_map* map, size_t n,
                                                 const float* const* inputs, float* const* results,
                                                 const int64_t* const* key, size_t key_size);

#ifdef __cplusplus
}
#endif

#endif
