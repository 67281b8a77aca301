// For the test programs. Each line that they print is a label, a colon and a result.

#pragma once

#include <cstdio>
#include <vector>

// The same values as `counting` in support/cpp.py.
template <typename T>
std::vector<T> counting(int length) {
    std::vector<T> values;
    for (int n = 0; n < length; n++) values.push_back(T(n * 7 % 23));
    return values;
}

template <typename Status>
bool failed(const char* label, const Status& status) {
    if (!status.ok()) std::printf("%s: %s\n", label, status.error.c_str());
    return !status.ok();
}

template <typename Status, typename Tensor>
void show(const char* label, const Status& status, const Tensor& tensor) {
    if (failed(label, status)) return;
    std::printf("%s:", label);
    for (int size : tensor.shape) std::printf(" %d", size);
    std::printf(" |");
    for (double value : tensor.values) std::printf(" %.9g", value);
    std::printf("\n");
}

template <typename Model>
void load(Model& model) {
    model.net.opt.use_fp16_storage = model.net.opt.use_fp16_packed = model.net.opt.use_fp16_arithmetic = false;
    model.net.opt.num_threads = 1;
    failed("load", model.load());
}
