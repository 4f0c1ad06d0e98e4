/* For a command that has something to save when it is told to end. */
#pragma once
#include "base/log.h"

/*
 * Returns a signalfd. Through it come the signal `also`, and every signal that would end the process, other than those
 * of a fault. One that was inherited as ignored stays so, as under nohup, except for SIGINT, SIGQUIT and SIGTERM. A
 * closed pipe or a file that is too large becomes a failed write.
 */
int rbp_signals_catch(int also, struct rbp_error *err);
