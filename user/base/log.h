/* Errors and messages. All go to stderr with control characters escaped, since they may quote a target. */
#pragma once
#include "base/util.h"

struct rbp_error {
	char cause[1024];
	char fix[512]; /* may be empty */
};

enum rbp_log_level {
	RBP_LOG_QUIET,
	RBP_LOG_NORMAL,
	RBP_LOG_VERBOSE,
};

void rbp_error_set(struct rbp_error *err, const char *fix, const char *cause, ...) RBP_PRINTF(3, 4);
/* Fills err and gives code, a negative errno. fix may be NULL; the cause may use %m. */
#define rbp_fail(err, code, fix, ...) \
	({ \
		int code_ = (code); \
		rbp_error_set(err, fix, __VA_ARGS__); \
		code_ < 0 ? code_ : -1; \
	})

void rbp_log_set_level(enum rbp_log_level level);
bool rbp_log_enabled(enum rbp_log_level level);

void rbp_log_error(const struct rbp_error *err);
void rbp_warn(const char *fix, const char *format, ...) RBP_PRINTF(2, 3);
void rbp_info(const char *format, ...) RBP_PRINTF(1, 2);
void rbp_debug(const char *format, ...) RBP_PRINTF(1, 2);
/* On a terminal, a line that the next message or status replaces; NULL removes it. Elsewhere, nothing. */
void rbp_status(const char *line);

/* The width of the terminal on fd, or 0 when it is none. */
int rbp_terminal_width(int fd);
