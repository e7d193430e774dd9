/* Rinda's templates as the space's patterns.
 *
 * nil becomes RAMIE_ANY and plain objects become values, which the space's indexes serve. Only what
 * has an === of its own (a class, Range, Regexp or DRbObjectTemplate) becomes a predicate. */
#pragma once

#include "remote/drb/values.h"
#include "sys/atomic.h"

#include <ramie/sync.h>

/* It must not move, and its arena and objects must outlast it. */
typedef struct ramie_drb_template {
    ramie_fields pattern;

    /* A predicate cannot fail, so it misses and leaves the cause here. */
    _Atomic int bad_text;   /* a Regexp met text that Ruby would raise on */
    _Atomic int failure;    /* work or memory ran out, and from now on nothing matches */
    ramie_event has_failed; /* set after `failure` */

    ramie_ruby_mapper mapper;
    bool is_plain;
    struct ramie_drb_test *tests;
} ramie_drb_template;

/* With `plain`, it makes no predicates: common classes and ranges become the space's own patterns,
 * which miss numbers and strings that are blobs, and the rest is -ENOTSUP. Returns the errors of
 * ramie_ruby_to_fields() and ramie_regexp_new(). Free it whatever the result. */
int ramie_drb_template_make(ramie_drb_template *template, ramie_drb_arena *arena,
                            ramie_ruby *object, bool plain);

/* The same for a pattern that matches one value, as an element of a template would. */
int ramie_drb_template_make_element(ramie_drb_template *template, ramie_drb_arena *arena,
                                    ramie_ruby *object);

/* Why a search that missed may have been wrong to, or 0. */
int ramie_drb_template_trouble(ramie_drb_template *template);

void ramie_drb_template_free(ramie_drb_template *template);
