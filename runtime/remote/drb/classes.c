/* A stream names an object's class but not its ancestors, so those of Ruby's own are listed here.
 * Any other class is known to descend only from Object, and from what its stream shows. */
#include "remote/drb/classes.h"

#include "remote/drb/number.h"
#include "remote/drb/values.h"

static const struct {
    const char *name, *parent;
} parents[] = {
    {"Integer", "Numeric"},
    {"Float", "Numeric"},
    {"Rational", "Numeric"},
    {"Complex", "Numeric"},
    {"BigDecimal", "Numeric"},
    {"Numeric", "Comparable"},
    {"String", "Comparable"},
    {"Symbol", "Comparable"},
    {"Time", "Comparable"},
    {"Date", "Comparable"},
    {"DateTime", "Date"},
    {"Array", "Enumerable"},
    {"Hash", "Enumerable"},
    {"Range", "Enumerable"},
    {"Set", "Enumerable"},
    {"Struct", "Enumerable"},
    {"Class", "Module"},
    {"Rinda::Template", "Rinda::Tuple"},
    {"StandardError", "Exception"},
    {"ArgumentError", "StandardError"},
    {"EncodingError", "StandardError"},
    {"IOError", "StandardError"},
    {"EOFError", "IOError"},
    {"IndexError", "StandardError"},
    {"KeyError", "IndexError"},
    {"StopIteration", "IndexError"},
    {"LocalJumpError", "StandardError"},
    {"NameError", "StandardError"},
    {"NoMethodError", "NameError"},
    {"RangeError", "StandardError"},
    {"FloatDomainError", "RangeError"},
    {"RegexpError", "StandardError"},
    {"RuntimeError", "StandardError"},
    {"FrozenError", "RuntimeError"},
    {"Timeout::Error", "RuntimeError"},
    {"SystemCallError", "StandardError"},
    {"ThreadError", "StandardError"},
    {"TypeError", "StandardError"},
    {"ZeroDivisionError", "StandardError"},
    {"ScriptError", "Exception"},
    {"LoadError", "ScriptError"},
    {"NotImplementedError", "ScriptError"},
    {"SyntaxError", "ScriptError"},
    {"SignalException", "Exception"},
    {"Interrupt", "SignalException"},
};

static bool equal(ramie_value text, const char *name)
{
    return ramie_value_matches(text, ramie_string(name));
}

static ramie_value text_of(const ramie_ruby *name)
{
    return ramie_text(RAMIE_KIND_STRING, name->as.bytes, name->size);
}

static bool descends(ramie_value class_name, ramie_value ancestor)
{
    if (ramie_value_matches(class_name, ancestor))
        return true;
    if (class_name.size > strlen("Errno::") &&
        memcmp(class_name.as.text, "Errno::", strlen("Errno::")) == 0)
        return descends(ramie_string("SystemCallError"), ancestor);
    for (size_t i = 0; i < RAMIE_COUNT_OF(parents); i++)
        if (equal(class_name, parents[i].name))
            return descends(ramie_string(parents[i].parent), ancestor);
    return false;
}

static const char *class_of_value(const ramie_value *value)
{
    static const char *const origins[] = {[RAMIE_RUBY_WAS_INTEGER] = "Integer",
                                          [RAMIE_RUBY_WAS_RATIONAL] = "Rational",
                                          [RAMIE_RUBY_WAS_COMPLEX] = "Complex"};
    switch (value->kind) {
    case RAMIE_KIND_BOOLEAN:
        return value->as.integer ? "TrueClass" : "FalseClass";
    case RAMIE_KIND_INTEGER:
    case RAMIE_KIND_DOUBLE:
        if (value->detail && value->detail < RAMIE_RUBY_WAS_SUBCLASS)
            return origins[value->detail];
        return value->kind == RAMIE_KIND_INTEGER ? "Integer" : "Float";
    case RAMIE_KIND_STRING:
    case RAMIE_KIND_BYTES:
    case RAMIE_KIND_BLOB:
        return "String";
    case RAMIE_KIND_SYMBOL:
        return "Symbol";
    case RAMIE_KIND_LIST:
        return "Array";
    case RAMIE_KIND_MAP:
        return "Hash";
    default:
        return "NilClass";
    }
}

/* The class that the stream's tags give away. */
static const char *core_class_of(const ramie_ruby *object)
{
    static const char *const classes[UINT8_MAX + 1] = {
        [RAMIE_RUBY_BIGNUM] = "Integer", [RAMIE_RUBY_STRING] = "String",
        [RAMIE_RUBY_REGEXP] = "Regexp",  [RAMIE_RUBY_SYMBOL] = "Symbol",
        [RAMIE_RUBY_CLASS] = "Class",    [RAMIE_RUBY_MODULE] = "Module",
        [RAMIE_RUBY_ARRAY] = "Array",    [RAMIE_RUBY_STRUCT] = "Struct",
        [RAMIE_RUBY_HASH] = "Hash",      [RAMIE_RUBY_HASH_WITH_DEFAULT] = "Hash"};
    if (classes[object->type])
        return classes[object->type];
    return ramie_ruby_field(object, "mesg") ? "Exception" : "Object";
}

bool ramie_ruby_is_instance(const ramie_value *value, const ramie_ruby *object,
                            const ramie_ruby *name)
{
    ramie_value wanted = text_of(name);
    if (equal(wanted, "Object") || equal(wanted, "Kernel") || equal(wanted, "BasicObject"))
        return true;
    if (!object)
        return descends(ramie_string(class_of_value(value)), wanted) ||
               (value->detail >= RAMIE_RUBY_WAS_SUBCLASS &&
                value->detail == ramie_ruby_subclass_mark(name));
    if (object->extras) {
        if (object->extras->class_name && descends(text_of(object->extras->class_name), wanted))
            return true;
        for (ramie_ruby_prefix *prefix = object->extras->prefixes; prefix; prefix = prefix->next)
            if (descends(text_of(prefix->name), wanted))
                return true;
    }
    return descends(ramie_string(core_class_of(object)), wanted);
}

bool ramie_ruby_escapes_rescue(const ramie_ruby *exception)
{
    if (exception->type != RAMIE_RUBY_OBJECT)
        return false;
    ramie_value name = text_of(exception->extras->class_name);
    return descends(name, ramie_string("Exception")) &&
           !descends(name, ramie_string("StandardError"));
}
