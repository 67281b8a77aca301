// Runs the converted classifier on a grey image. With ncnn installed under $NCNN_INSTALL:
//
//   pnnx-py convert examples/classifier.onnx --std 255 --cpp
//   c++ examples/classify.cpp -I$NCNN_INSTALL/include/ncnn -L$NCNN_INSTALL/lib -lncnn -fopenmp -o classify
//   ./classify examples

#include <cstdio>
#include <vector>

#include "classifier_ncnn.hpp"

int main(int argc, char** argv) {
    const int side = 32;
    const std::vector<unsigned char> pixels(side * side * 3, 128);
    classifier_ncnn::Inputs inputs;
    inputs.image = ncnn::Mat::from_pixels(pixels.data(), ncnn::Mat::PIXEL_RGB, side, side);

    classifier_ncnn::Model model;
    classifier_ncnn::Outputs outputs;
    classifier_ncnn::Status status = model.load(argc > 1 ? argv[1] : ".");
    if (status.ok()) status = model.run(inputs, outputs);
    if (!status.ok()) {
        std::fprintf(stderr, "%s\n", status.error.c_str());
        return 1;
    }

    int label = 0;
    for (float probability : outputs.probabilities.values) std::printf("class %d: %.4f\n", label++, probability);
}
