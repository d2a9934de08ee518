/* The class, namespace or module that a frame's code is in, read from its name alone. */
#pragma once

#include "model/profile.h"

#define CLASS_NONE "[no class]"

struct bare_name {
    char text[PROFILE_MAX_NAME + 1];
    size_t class_length; /* of the start of `text` that is the class; 0 if it has none */
    bool is_java;
};

/*
 * The function with its scopes, but no return type, parameters, template arguments or marks of a
 * build. A Java method has dots, however its source spelled it; Fortran's is "module::procedure".
 */
void frame_bare_name(struct frame frame, struct bare_name *out);

/*
 * A new profile whose code frames are classes. What a Java method calls outside Java counts as its
 * class, and all that a JVM's own thread does as its role. Other code without a class is CLASS_NONE
 * in its binary. NULL if memory runs out.
 */
struct profile *profile_of_classes(const struct profile *profile);
