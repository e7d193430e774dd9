/* Invariant: a test only reads its template's arena, so any threads may run it at once. What it
 * unpacks goes to a scratch arena of its own. */
#include "remote/drb/template.h"

#include "remote/drb/classes.h"
#include "remote/drb/fault.h"
#include "remote/drb/order.h"
#include "remote/drb/regexp.h"

enum {
    SCRATCH_BASE = 1 << 20,
    SCRATCH_A_BYTE = 256
};

typedef struct ramie_drb_test test;

/* Returns 1, 0 or an error. */
typedef int examiner(const test *self, const ramie_value *value, ramie_drb_arena *scratch);

struct ramie_drb_test {
    ramie_predicate predicate;
    examiner *examine;
    ramie_drb_template *template;
    const ramie_ruby *object;
    ramie_value itself;   /* an element also matches its equal */
    ramie_value parts[2]; /* a Range's bounds, or the patterns of a reference's URI and id */
    ramie_regexp *regexp;
    test *next;
};

static int examine_class(const test *self, const ramie_value *value, ramie_drb_arena *scratch)
{
    const ramie_ruby *object =
        value->kind == RAMIE_KIND_BLOB ? ramie_ruby_unpack(scratch, value) : NULL;
    return ramie_ruby_is_instance(value, object, self->object);
}

static int examine_text(const test *self, const ramie_value *value, ramie_drb_arena *scratch)
{
    const ramie_ruby *text = ramie_ruby_unpack(scratch, value);
    if (!text || (text->type != RAMIE_RUBY_STRING && text->type != RAMIE_RUBY_SYMBOL))
        return 0;
    return ramie_regexp_search(self->regexp, text);
}

static bool excludes_end(const ramie_ruby *range)
{
    return ramie_ruby_is_true(ramie_ruby_field(range, "excl"));
}

static int bounds_of(ramie_drb_arena *arena, const ramie_ruby *range, ramie_value bounds[2])
{
    ramie_ruby_mapper mapper = {.arena = arena};
    int error = 0;
    for (int i = 0; i < 2 && !error; i++) {
        ramie_ruby *bound = ramie_ruby_field(range, i ? "end" : "begin");
        error = bound ? ramie_ruby_to_value(&mapper, bound, &bounds[i]) : -EBADMSG;
    }
    return error;
}

static int examine_range(const test *self, const ramie_value *value, ramie_drb_arena *scratch)
{
    const ramie_value *first = &self->parts[0], *last = &self->parts[1];
    ramie_ruby_order highest = excludes_end(self->object) ? RAMIE_RUBY_BELOW : RAMIE_RUBY_SAME;
    if ((first->kind == RAMIE_KIND_NIL ||
         ramie_ruby_compare(scratch, first, value) <= RAMIE_RUBY_SAME) &&
        (last->kind == RAMIE_KIND_NIL || ramie_ruby_compare(scratch, value, last) <= highest))
        return 1;
    /* 1..5 equals 1.0..5.0, though their blobs differ. */
    const ramie_ruby *other =
        value->kind == RAMIE_KIND_BLOB ? ramie_ruby_unpack(scratch, value) : NULL;
    ramie_value bounds[2];
    return ramie_ruby_is(other, RAMIE_RUBY_OBJECT, "Range") &&
           excludes_end(other) == excludes_end(self->object) &&
           bounds_of(scratch, other, bounds) == 0 &&
           ramie_value_matches(ramie_list(bounds, 2), ramie_list(self->parts, 2));
}

static int examine_reference(const test *self, const ramie_value *value, ramie_drb_arena *scratch)
{
    if (self->parts[0].kind == RAMIE_KIND_ANY && self->parts[1].kind == RAMIE_KIND_ANY)
        return 1;
    ramie_ruby *object = ramie_ruby_unpack(scratch, value);
    ramie_value uri_and_id;
    return ramie_ruby_is(object, RAMIE_RUBY_DUMPED, "DRb::DRbObject") &&
           ramie_marshal_read(scratch, object->as.bytes, object->size, &object) == 0 &&
           ramie_ruby_to_value(&(ramie_ruby_mapper){.arena = scratch}, object, &uri_and_id) == 0 &&
           ramie_value_matches(uri_and_id, ramie_list(self->parts, 2));
}

static bool run_test(const ramie_value *value, void *context)
{
    const test *self = context;
    ramie_drb_template *template = self->template;
    /* Relaxed, here and below: the numbers publish nothing, and the event orders `failure`. */
    if (ramie_load(&template->failure, relaxed))
        return false;
    if (value->kind == RAMIE_KIND_BLOB && ramie_value_matches(*value, self->itself))
        return true;
    size_t sizes = (size_t)value->size + self->itself.size;
    ramie_drb_arena scratch = {.allowance = SCRATCH_BASE + SCRATCH_A_BYTE * sizes};
    int result = self->examine(self, value, &scratch);
    ramie_drb_arena_free(&scratch);
    if (scratch.error == -ENOMEM)
        result = -ENOMEM;
    if (result == RAMIE_DRB_INVALID_TEXT || result == RAMIE_DRB_INCOMPATIBLE_TEXT) {
        ramie_store(&template->bad_text, result, relaxed);
    } else if (result < 0) {
        ramie_store(&template->failure, result, relaxed);
        ramie_event_set(&template->has_failed);
    }
    return result > 0;
}

static examiner *examiner_of(const ramie_ruby *object)
{
    if (object->type == RAMIE_RUBY_CLASS || object->type == RAMIE_RUBY_MODULE ||
        object->type == RAMIE_RUBY_CLASS_OR_MODULE)
        return examine_class;
    if (object->type == RAMIE_RUBY_REGEXP)
        return examine_text;
    if (ramie_ruby_is(object, RAMIE_RUBY_OBJECT, "Range"))
        return examine_range;
    return ramie_ruby_is(object, RAMIE_RUBY_OBJECT, "Rinda::DRbObjectTemplate") ? examine_reference
                                                                                : NULL;
}

static int make_plain(const test *self, ramie_value *pattern)
{
    enum {
        NUMBERS = 1 << RAMIE_KIND_INTEGER | 1 << RAMIE_KIND_DOUBLE
    };
    static const struct {
        const char *name;
        unsigned kinds;
    } classes[] = {{"Integer", 1 << RAMIE_KIND_INTEGER},
                   {"Float", 1 << RAMIE_KIND_DOUBLE},
                   {"Numeric", NUMBERS},
                   {"String", 1 << RAMIE_KIND_STRING | 1 << RAMIE_KIND_BYTES},
                   {"Symbol", 1 << RAMIE_KIND_SYMBOL},
                   {"Array", 1 << RAMIE_KIND_LIST},
                   {"Hash", 1 << RAMIE_KIND_MAP},
                   {"NilClass", 1 << RAMIE_KIND_NIL},
                   {"Object", (2 << RAMIE_KIND_MAP) - 1}};
    for (size_t i = 0; i < RAMIE_COUNT_OF(classes); i++) {
        *pattern = ramie_any_of(classes[i].kinds);
        if (ramie_ruby_spells(self->object, RAMIE_RUBY_CLASS, classes[i].name))
            return 0;
    }
    *pattern = ramie_range(self->parts, excludes_end(self->object));
    return self->examine == examine_range && ramie_pattern_check(RAMIE_TUPLE(*pattern)) == 0
               ? 0
               : -ENOTSUP;
}

static int to_pattern(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *pattern);

static int prepare(test *self, ramie_ruby_mapper *mapper)
{
    if (self->examine == examine_text)
        return ramie_regexp_new(mapper->arena, self->object, &self->regexp);
    if (self->examine == examine_range)
        return bounds_of(mapper->arena, self->object, self->parts);
    int error = mapper->depth >= RAMIE_MAX_DEPTH ? -ELOOP : 0;
    /* Each level of these costs a test's stack, so a few count as the whole depth. */
    mapper->depth += RAMIE_MAX_DEPTH / 4;
    for (int i = 0; i < 2 && !error && self->examine == examine_reference; i++)
        error = to_pattern(mapper, ramie_ruby_field(self->object, i ? "@drb_ref" : "@drb_uri"),
                           &self->parts[i]);
    mapper->depth -= RAMIE_MAX_DEPTH / 4;
    return error;
}

static int to_pattern(ramie_ruby_mapper *mapper, ramie_ruby *object, ramie_value *pattern)
{
    if (!object || object->type == RAMIE_RUBY_NIL) {
        *pattern = RAMIE_ANY;
        return 0;
    }
    if (ramie_ruby_is(object, RAMIE_RUBY_OBJECT, "Rinda::Template"))
        return ramie_ruby_to_fields(mapper, object, pattern, to_pattern);
    examiner *examine = examiner_of(object);
    if (!examine)
        return ramie_ruby_to_value(mapper, object, pattern);

    ramie_drb_template *template = ramie_container_of(mapper, ramie_drb_template, mapper);
    test *self = ramie_drb_allocate(mapper->arena, sizeof *self);
    if (!self)
        return mapper->arena->error;
    *self = (test){.predicate = {run_test, self},
                   .examine = examine,
                   .template = template,
                   .object = object,
                   .next = template->tests};
    template->tests = self;
    *pattern = ramie_where(&self->predicate);
    int error = ramie_marshal_canonical(mapper->arena, object, &self->itself);
    if (!error)
        error = prepare(self, mapper);
    return !error && template->is_plain ? make_plain(self, pattern) : error;
}

int ramie_drb_template_make(ramie_drb_template *template, ramie_drb_arena *arena,
                            ramie_ruby *object, bool plain)
{
    *template = (ramie_drb_template){.mapper.arena = arena, .is_plain = plain};
    return ramie_ruby_to_fields(&template->mapper, object, &template->pattern, to_pattern);
}

int ramie_drb_template_make_element(ramie_drb_template *template, ramie_drb_arena *arena,
                                    ramie_ruby *object)
{
    *template = (ramie_drb_template){.mapper.arena = arena};
    return to_pattern(&template->mapper, object, &template->pattern);
}

int ramie_drb_template_trouble(ramie_drb_template *template)
{
    int failure = ramie_load(&template->failure, relaxed);
    return failure ? failure : ramie_load(&template->bad_text, relaxed);
}

void ramie_drb_template_free(ramie_drb_template *template)
{
    for (; template->tests; template->tests = template->tests->next)
        ramie_regexp_free(template->tests->regexp);
}
