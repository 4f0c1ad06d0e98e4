/* The kinds of value that only the outputs' sections have. */
#pragma once
#include "settings/values.h"

/* Each is a text. A file is checked when it is named, and a secret's is never quoted. */
extern const struct rbp_value_kind rbp_url_value, rbp_proxy_value, rbp_listen_value, rbp_directory_value;
extern const struct rbp_value_kind rbp_pem_file_value, rbp_key_file_value, rbp_secret_file_value,
	rbp_headers_file_value;
/* uint64_t. Unlike on the command line, the unit is never guessed: a limit that is misread deletes data. */
extern const struct rbp_value_kind rbp_strict_time_value, rbp_strict_size_value;
/* A bool that is true for `no`. */
extern const struct rbp_value_kind rbp_switched_off_value;
/* The keys of a pod's labels, added to a struct rbp_words. */
extern const struct rbp_value_kind rbp_pod_labels_value;
