// Runs the converted classifier on a grey image. With ncnn installed under $NCNN:
//
//   pnnx-py convert examples/classifier.onnx
//   c++ examples/classify.cpp -I$NCNN/include/ncnn -L$NCNN/lib -lncnn -fopenmp -o classify
//   ./classify examples/classifier.ncnn.param examples/classifier.ncnn.bin

#include <cstdio>
#include <vector>

#include "net.h"

int main(int argc, char** argv)
{
    if (argc != 3)
    {
        std::fprintf(stderr, "usage: %s PARAM BIN\n", argv[0]);
        return 2;
    }

    ncnn::Net net;
    if (net.load_param(argv[1]) != 0 || net.load_model(argv[2]) != 0)
        return 1;

    // The input [1,3,32,32] is a Mat of 3 channels: its batch axis is dropped.
    const int side = 32;
    const std::vector<unsigned char> pixels(side * side * 3, 128);
    ncnn::Mat image = ncnn::Mat::from_pixels(pixels.data(), ncnn::Mat::PIXEL_RGB, side, side);
    const float scale[3] = {1 / 255.f, 1 / 255.f, 1 / 255.f};
    image.substract_mean_normalize(nullptr, scale);

    // The blobs' names are in classifier.ncnn.json.
    ncnn::Extractor extractor = net.create_extractor();
    ncnn::Mat probabilities;
    if (extractor.input("in0", image) != 0 || extractor.extract("out0", probabilities) != 0)
        return 1;

    for (int n = 0; n < probabilities.w; n++)
        std::printf("class %d: %.4f\n", n, probabilities[n]);
    return 0;
}
