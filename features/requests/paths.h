/* Names made from a request's path, with nothing in them that looks like data. The caller frees each result. */
#pragma once

/* For a request that matched no route: "GET /users/" and a star. Any method but the standard ones is "OTHER". */
char *rbp_path_name(const char *method, const char *path);
/* The same name, cut after its first segment. */
char *rbp_path_name_shorten(const char *name);
/* "GET /admin/users/:id", for a route of an application that is mounted at /admin. `script_name` may be empty. */
char *rbp_route_name(const char *method, const char *route, const char *script_name, const char *path_info);
