/* A device's name without the versions of software that some drivers put in it, so that an update of the system keeps
 * the tuned settings. Mesa is the one that does:
 *
 *     AMD Radeon Graphics (radeonsi, renoir, LLVM 17.0.6, DRM 3.57, 6.8.0-45-generic)  ->  AMD Radeon Graphics (renoir)
 *     llvmpipe (LLVM 15.0.6, 256 bits)                                                 ->  llvmpipe (256 bits)
 *
 * The chip stays, since many share one marketing name. Any other name, and a model, is its own model. */
#ifndef OCLK_RUNTIME_DEVICE_MODEL_H
#define OCLK_RUNTIME_DEVICE_MODEL_H

#include "runtime/runtime.h"

/* Returns `name` itself or `room`. */
const char *device_model(const char *name, char room[DEVICE_NAME_SIZE]);

#endif
