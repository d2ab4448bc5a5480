/* `oclk explain --svg`: stages drawn over the banks of local memory. */
#ifndef OCLK_TOOLS_DRAWING_H
#define OCLK_TOOLS_DRAWING_H

#include "compile/compile.h"

/* Writes an SVG document. The title and the names may be any text. */
void draw_stages(text *out, const char *title, const stage_reports *stages);

#endif
