/* What a recording has gained since it was last saved. The cost follows that, and not the recording's length. */
#pragma once
#include "engine/state.h"

/* After the features have added their sample types. */
void rbp_checkpoints_open(struct rbp_engine *engine);
void rbp_checkpoints_close(struct rbp_engine *engine);
