# The libraries that PACKAGES cannot name. Included by the Makefile.

# It has no pkg-config file.
UNISTRING_LIBS := -lunistring
USER_LIBS += $(UNISTRING_LIBS)

# The agent loads libcurl and libmicrohttpd when it needs them (user/http/library.h), so only their headers count here.
USER_FLAGS += $(patsubst -I%,-isystem %,$(shell pkg-config --cflags libcurl libmicrohttpd 2>/dev/null))
USER_LIBS += -ldl
