/* Custom operators. A plugin is one C99 or C++ file that ends with EDGEDL_PLUGIN(...).
   docs/plugins.md is the guide. */
#ifndef EDGEDL_PLUGIN_H_
#define EDGEDL_PLUGIN_H_

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define EDGEDL_PLUGIN_VERSION 1
#define EDGEDL_MAX_RANK 8

enum { EDGEDL_UINT8, EDGEDL_INT8, EDGEDL_INT16, EDGEDL_INT32, EDGEDL_FLOAT32 };

/* Dense and row-major. An element stands for element * 2^exponent. */
typedef struct edgedl_tensor {
  void* data; /* null while the shape function runs */
  int type;
  int exponent;
  int rank;
  int shape[EDGEDL_MAX_RANK];
  int size; /* elements; a shape function need not set it */
} edgedl_tensor;

/* A number is a list of one. A string has the type EDGEDL_UINT8, and a terminating zero. */
typedef struct edgedl_attribute {
  const char* name;
  int type;
  int count;
  const void* values;
} edgedl_attribute;

typedef struct edgedl_call {
  const edgedl_tensor* inputs;
  edgedl_tensor* outputs;
  const edgedl_attribute* attributes;
  int input_count, output_count, attribute_count;
  char message[160];
} edgedl_call;

/* Both functions return NULL, or a message that says why they failed. */
typedef struct edgedl_operator {
  const char* name;
  /* Checks the counts, types and shapes, and sets each output's type, rank and shape. */
  const char* (*shape)(edgedl_call* call);
  /* Runs only on what `shape` has accepted. The outputs start at zero. */
  const char* (*compute)(edgedl_call* call);
  /* The inputs that hold indices, as EDGEDL_INPUT(2) | EDGEDL_INPUT(3). Never quantized. */
  uint64_t index_inputs;
  /* The attributes that it takes, separated by spaces. NULL accepts any. */
  const char* attributes;
} edgedl_operator;

typedef struct edgedl_plugin {
  int version;
  int count;
  const edgedl_operator* operators;
} edgedl_plugin;

#define EDGEDL_INPUT(index) ((uint64_t)1 << (index))

/* Builds that link several plugins give each a symbol of its own. */
#ifndef EDGEDL_PLUGIN_SYMBOL
#define EDGEDL_PLUGIN_SYMBOL edgedl_this_plugin
#endif
#ifdef __cplusplus
#define EDGEDL_DETAIL_EXTERN extern "C"
#else
#define EDGEDL_DETAIL_EXTERN extern
#endif
#if defined(_WIN32)
#define EDGEDL_DETAIL_EXPORT __declspec(dllexport)
#else
#define EDGEDL_DETAIL_EXPORT
#endif

/* Registers an array of edgedl_operator. */
#define EDGEDL_PLUGIN(operators)                                                      \
  EDGEDL_DETAIL_EXTERN EDGEDL_DETAIL_EXPORT const edgedl_plugin EDGEDL_PLUGIN_SYMBOL; \
  const edgedl_plugin EDGEDL_PLUGIN_SYMBOL = {                                        \
      EDGEDL_PLUGIN_VERSION, (int)(sizeof(operators) / sizeof((operators)[0])), operators}

/* Fails the call, and returns the message. `format` knows %d (int) and %s. */
static inline const char* edgedl_fail(edgedl_call* call, const char* format, ...) {
  char* out = call->message;
  const char* const end = out + sizeof call->message - 1;
  va_list arguments;
  va_start(arguments, format);
  while (*format && out < end) {
    char digits[12] = {0};
    const char* text = digits;
    if (format[0] == '%' && format[1] == 's') {
      text = va_arg(arguments, const char*);
      ++format;
    } else if (format[0] == '%' && format[1] == 'd') {
      const int number = va_arg(arguments, int);
      unsigned rest = number < 0 ? 0u - (unsigned)number : (unsigned)number;
      char* first = digits + sizeof digits - 1;
      do *--first = (char)('0' + rest % 10);
      while (rest /= 10);
      if (number < 0) *--first = '-';
      text = first;
      ++format;
    } else {
      digits[0] = *format;
    }
    while (*text && out < end) *out++ = *text++;
    ++format;
  }
  va_end(arguments);
  *out = '\0';
  return call->message;
}

static inline const char* edgedl_type_name(int type) {
  static const char* const names[] = {"uint8", "int8", "int16", "int32", "float32"};
  return type >= 0 && type <= EDGEDL_FLOAT32 ? names[type] : "unknown";
}

/* The size of an axis, or 0 if there is none. Negative axes count from the end. */
static inline int edgedl_dim(const edgedl_tensor* tensor, int axis) {
  if (axis < 0) axis += tensor->rank;
  return axis >= 0 && axis < tensor->rank ? tensor->shape[axis] : 0;
}

/* Checks for a shape or compute function. Each returns a message with the expression and the
   values. C++ plugins may also use those of checks.hpp. */
#define EDGEDL_EXPECT(call, left, comparison, right)                                            \
  do {                                                                                          \
    const int edgedl_left_ = (int)(left), edgedl_right_ = (int)(right);                         \
    if (!(edgedl_left_ comparison edgedl_right_)) {                                             \
      return edgedl_fail(call, "expected %s %s %s, but they are %d and %d", #left, #comparison, \
                         #right, edgedl_left_, edgedl_right_);                                  \
    }                                                                                           \
  } while (0)

#define EDGEDL_EXPECT_TYPE(call, tensor, wanted)                                      \
  do {                                                                                \
    if ((tensor)->type != (wanted)) {                                                 \
      return edgedl_fail(call, "%s is %s, but must be %s", #tensor,                   \
                         edgedl_type_name((tensor)->type), edgedl_type_name(wanted)); \
    }                                                                                 \
  } while (0)

#define EDGEDL_EXPECT_SAME_SHAPE(call, a, b)                                          \
  do {                                                                                \
    EDGEDL_EXPECT(call, (a)->rank, ==, (b)->rank);                                    \
    for (int edgedl_axis_ = 0; edgedl_axis_ < (a)->rank; ++edgedl_axis_) {            \
      if ((a)->shape[edgedl_axis_] == (b)->shape[edgedl_axis_]) continue;             \
      return edgedl_fail(call, "axis %d is %d in %s, but %d in %s", edgedl_axis_,     \
                         (a)->shape[edgedl_axis_], #a, (b)->shape[edgedl_axis_], #b); \
    }                                                                                 \
  } while (0)

/* The attribute of this name, or NULL. */
static inline const edgedl_attribute* edgedl_find(const edgedl_call* call, const char* name) {
  for (int i = 0; i < call->attribute_count; ++i) {
    if (strcmp(call->attributes[i].name, name) == 0) return &call->attributes[i];
  }
  return NULL;
}

/* The readers below give the fallback, or no items, for an absent attribute. They do so too for one
   of another kind, and then the call fails once the function has returned. */
static inline const void* edgedl_items(edgedl_call* call, const char* name, int type, int* count) {
  const edgedl_attribute* found = edgedl_find(call, name);
  *count = found && found->type == type ? found->count : 0;
  if (found && found->type == type) return found->values;
  if (found && found->count > 0) {
    edgedl_fail(call, "the attribute '%s' must be %s", name,
                type == EDGEDL_UINT8 ? "a string" : edgedl_type_name(type));
  }
  return NULL;
}

static inline const int32_t* edgedl_ints(edgedl_call* call, const char* name, int* count) {
  return (const int32_t*)edgedl_items(call, name, EDGEDL_INT32, count);
}

static inline const float* edgedl_floats(edgedl_call* call, const char* name, int* count) {
  return (const float*)edgedl_items(call, name, EDGEDL_FLOAT32, count);
}

static inline const char* edgedl_string(edgedl_call* call, const char* name, const char* fallback) {
  int length;
  const char* text = (const char*)edgedl_items(call, name, EDGEDL_UINT8, &length);
  return text ? text : fallback;
}

static inline int edgedl_int(edgedl_call* call, const char* name, int fallback) {
  int count;
  const int32_t* values = edgedl_ints(call, name, &count);
  if (count > 1) edgedl_fail(call, "the attribute '%s' must be one number", name);
  return count == 1 ? (int)values[0] : fallback;
}

/* Takes an int too. */
static inline float edgedl_float(edgedl_call* call, const char* name, float fallback) {
  const edgedl_attribute* found = edgedl_find(call, name);
  if (found && found->type == EDGEDL_INT32) return (float)edgedl_int(call, name, 0);
  int count;
  const float* values = edgedl_floats(call, name, &count);
  if (count > 1) edgedl_fail(call, "the attribute '%s' must be one number", name);
  return count == 1 ? values[0] : fallback;
}

#endif /* EDGEDL_PLUGIN_H_ */
