// Loading a model tries each kernel in assembly against a twin in C++. If the two differ,
// the twin runs from then on: the results are right, and take longer. C++11.
#pragma once

namespace edgedl {

// The name of a kernel that its twin has replaced, counting from 0, or null after the last.
const char* replaced_kernel(int index = 0);

}  // namespace edgedl
