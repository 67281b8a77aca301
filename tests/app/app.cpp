// Calls the headers that test_header.py writes. Each line that it prints is a label, a colon and a result.

#include <cstdio>

#include "cnn_ncnn.hpp"
#include "layouts_ncnn.hpp"
#include "names_ncnn.hpp"
#include "rounded_ncnn.hpp"
#include "typed_ncnn.hpp"

// The same values as `counting` in the test.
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

ncnn::Mat photo(int width, int height, int type = ncnn::Mat::PIXEL_RGB) {
    return ncnn::Mat::from_pixels(counting<unsigned char>(width * height * 3).data(), type, width, height);
}

void cnn() {
    cnn_ncnn::Model model;
    cnn_ncnn::Inputs in;
    cnn_ncnn::Outputs out;
    const auto run = [&](const char* label, const cnn_ncnn::MatOrTensor& image) {
        in.image = image;
        show(label, model.run(in, out), out.heat);
    };
    run("not loaded", photo(12, 8));
    failed("no files", model.load("nowhere"));
    load(model);
    load(model);
    const ncnn::Mat mat = photo(12, 8);
    run("mat", mat);
    run("mat again", mat);
    run("borrowed mat", ncnn::Mat(12, 8, 3, mat.data));
    run("tensor", {{1, 8, 12, 3}, counting<float>(8 * 12 * 3)});
    run("assumption", photo(13, 8));
    run("grey", photo(12, 8, ncnn::Mat::PIXEL_GRAY));
    run("bytes", ncnn::Mat(12, 8, 3, size_t(1)));
    run("few values", {{1, 8, 12, 3}, counting<float>(5)});
    run("empty", {{1, 0, 12, 3}, {}});
    run("unset", {});
}

void layouts() {
    layouts_ncnn::Model model;
    layouts_ncnn::Outputs out;
    load(model);
    const auto status = model.run({{{2, 5, 3, 7, 1, 3}, counting<float>(630)}, {{}, {3}}}, out);
    show("six axes", status, out.y);
    show("scalar", status, out.t);
}

void typed() {
    typed_ncnn::Model model;
    typed_ncnn::Inputs in;
    typed_ncnn::Outputs out;
    load(model);
    in.ids = {{1, 3}, std::vector<std::int32_t>{4, 0, 2}};
    in.mask = {{1, 3}, std::vector<bool>{true, false, true}};
    in.bytes = {{3}, std::vector<std::uint8_t>{255, 0, 7}};
    const auto status = model.run(in, out);
    show("best", status, typed_ncnn::Tensor<std::int64_t>(out.best));
    show("hidden", status, typed_ncnn::Tensor<bool>(out.hidden));
    show("sum", status, typed_ncnn::Tensor<float>(out.sum));
    in.mask = {{1, 2}, {true, false}};
    failed("other length", model.run(in, out));
}

void rounded() {
    rounded_ncnn::Model model;
    rounded_ncnn::Outputs out;
    load(model);
    show("rounded", model.run({ncnn::Mat(10, 1, 1), ncnn::Mat(7, 1, 1)}, out), out.y);
    failed("badly rounded", model.run({ncnn::Mat(10, 1, 1), ncnn::Mat(6, 1, 1)}, out));
}

void names() {
    names_ncnn::Model model;
    names_ncnn::Inputs in;
    names_ncnn::Outputs out;
    load(model);
    in.class_ = in.a_b = in.a_b_2 = in.in3 = in.in4_0 = in.errno_ = in.error_x = {{2}, {1, 2}};
    show("names", model.run(in, out), out.null);
}

int main() {
    cnn();
    layouts();
    typed();
    rounded();
    names();
}
