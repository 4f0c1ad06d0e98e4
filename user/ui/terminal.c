#include "ui/terminal.h"

#include <curses.h>
#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <term.h>
#include <unistd.h>
#include <wchar.h>

#include "base/text.h"

/* term.h makes macros of these names. */
#undef lines
#undef columns

#define WARNING "rbperf: warning: "

struct rbp_terminal {
	SCREEN *screen;
	int real_stderr;
	FILE *held;
};

int rbp_terminal_check(struct rbp_error *err)
{
	const char *name = getenv("TERM");
	int problem;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return rbp_fail(err, -ENOTTY,
				"use `ssh -t` or `kubectl exec -it`; in a script, use `rbperf record -d 10s`",
				"top needs a terminal on its input and output");
	bool known = setupterm(NULL, STDOUT_FILENO, &problem) == OK, capable = known && cursor_address;

	if (known)
		del_curterm(cur_term);
	if (!capable)
		return rbp_fail(err, -ENOTTY, "run it with TERM=xterm, or install the terminal's terminfo entry",
				"cannot draw on a terminal of type '%.100s'", name ? name : "");
	return 0;
}

static int hold_stderr(struct rbp_terminal *terminal)
{
	RBP_CLEANUP(rbp_close) int fd = memfd_create("stderr", MFD_CLOEXEC);
	char path[32];

	/* Opened again, so that reading has a position of its own. */
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	if (fd < 0 || !(terminal->held = fopen(path, "re")) ||
	    (terminal->real_stderr = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) < 0)
		return -1;
	return dup2(fd, STDERR_FILENO) < 0 ? -1 : 0;
}

int rbp_terminal_open(struct rbp_terminal **out, struct rbp_error *err)
{
	RBP_CLEANUP(rbp_terminal_close) struct rbp_terminal *terminal = rbp_alloc(1, sizeof(*terminal));

	terminal->real_stderr = -1;
	setlocale(LC_CTYPE, "");
	if (hold_stderr(terminal) || !(terminal->screen = newterm(NULL, stdout, stdin)))
		return rbp_fail(err, -errno, "raise the limit on open files", "cannot take over the terminal: %m");
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, TRUE);
	nodelay(stdscr, TRUE);
	/* The recording stands still while ncurses waits for the rest of an escape sequence. */
	set_escdelay(25);
	*out = RBP_TAKE(terminal);
	return 0;
}

void rbp_terminal_close(struct rbp_terminal **pointer)
{
	struct rbp_terminal *terminal = *pointer;
	char block[4096];

	if (!terminal)
		return;
	if (terminal->screen) {
		endwin();
		delscreen(terminal->screen);
	}
	if (terminal->real_stderr >= 0 && dup2(terminal->real_stderr, STDERR_FILENO) >= 0) {
		rewind(terminal->held);
		for (size_t size; (size = fread(block, 1, sizeof(block), terminal->held));)
			fwrite(block, 1, size, stderr);
	}
	rbp_close(&terminal->real_stderr);
	rbp_fclose(&terminal->held);
	rbp_free(pointer);
}

char *rbp_terminal_next_warning(struct rbp_terminal *terminal)
{
	RBP_CLEANUP(rbp_free) char *line = NULL;
	size_t size = 0;

	clearerr(terminal->held);
	while (getline(&line, &size, terminal->held) > 0)
		if (rbp_starts_with(line, WARNING))
			return rbp_format("Warning: %.*s", (int)strcspn(line + strlen(WARNING), "\n"),
					  line + strlen(WARNING));
	return NULL;
}

int rbp_terminal_key(void)
{
	static const int keys[][2] = { { KEY_UP, RBP_KEY_UP },	       { KEY_DOWN, RBP_KEY_DOWN },
				       { KEY_LEFT, RBP_KEY_LEFT },     { KEY_RIGHT, RBP_KEY_RIGHT },
				       { KEY_PPAGE, RBP_KEY_PAGE_UP }, { KEY_NPAGE, RBP_KEY_PAGE_DOWN },
				       { KEY_HOME, RBP_KEY_HOME },     { ERR, RBP_KEY_NONE } };
	int key = getch();

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (key == keys[i][0])
			return keys[i][1];
	if (key == '\f')
		clearok(curscr, TRUE);
	return key < RBP_KEY_UP ? key : RBP_KEY_OTHER;
}

struct rbp_terminal_size rbp_terminal_begin(void)
{
	erase();
	return (struct rbp_terminal_size){ .lines = LINES, .columns = COLS };
}

/* A character that the locale cannot show is spelled as its bytes. */
static int put_text(int line, int column, const char *text)
{
	while (*text && column < COLS) {
		wchar_t character;
		size_t size = mbrtowc(&character, text, strnlen(text, MB_CUR_MAX), &(mbstate_t){ 0 });
		bool is_in_locale = size <= MB_CUR_MAX && (MB_CUR_MAX > 1 || !(*text & 0x80));
		int width = is_in_locale ? wcwidth(character) : -1;
		char spelled[8];

		if (width < 0) {
			size = 1;
			width = snprintf(spelled, sizeof(spelled), "\\x%02X", (unsigned char)*text);
			mvaddnstr(line, column, spelled, COLS - column);
		} else if (column + width <= COLS) {
			mvaddnstr(line, column, text, (int)size);
		}
		text += size;
		column += width;
	}
	return column;
}

int rbp_terminal_put(int line, int column, enum rbp_look style, const char *format, ...)
{
	char text[4096];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	RBP_CLEANUP(rbp_free) char *safe = rbp_text_printable(text);
	attrset((style & RBP_LOOK_BOLD ? A_BOLD : 0) | (style & RBP_LOOK_REVERSE ? A_REVERSE : 0));
	return put_text(line, column, safe);
}

void rbp_terminal_show(void)
{
	refresh();
}
