// Calls the headers that test_header.py writes.

#include "cnn_ncnn.hpp"
#include "layouts_ncnn.hpp"
#include "names_ncnn.hpp"
#include "printing.hpp"
#include "rounded_ncnn.hpp"
#include "typed_ncnn.hpp"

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
