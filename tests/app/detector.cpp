// Calls the headers that test_header_counts.py writes.

#include "checked_ncnn.hpp"
#include "detector_ncnn.hpp"
#include "expanded_ncnn.hpp"
#include "printing.hpp"

void detector() {
    detector_ncnn::Model model;
    detector_ncnn::Inputs in;
    detector_ncnn::Outputs out;
    load(model);
    in.image = ncnn::Mat::from_pixels(counting<unsigned char>(16 * 12 * 3).data(), ncnn::Mat::PIXEL_RGB, 16, 12);
    for (const std::string label : {"some", "none"}) {
        in.gain = {{}, {label == "some" ? 1.f : 0.f}};
        const auto status = model.run(in, out);
        show((label + " boxes").c_str(), status, out.boxes);
        show((label + " kept").c_str(), status, out.kept);
    }
}

void expanded() {
    expanded_ncnn::Model model;
    expanded_ncnn::Outputs out;
    load(model);
    show("merged", model.run({{{3}, {1, 2, 3}}, {{6}, {2, 3, 4, 5, 1, 3}}}, out), out.y);
    show("merged and empty", model.run({{{3}, {1, 2, 3}}, {{6}, {2, 0, 4, 5, 1, 3}}}, out), out.y);
}

void checked() {
    checked_ncnn::Model model;
    checked_ncnn::Outputs out;
    load(model);
    show("check holds", model.run({{{3}, {1, 2, 3}}, {{}, {3}}}, out), out.y);
    show("check fails", model.run({{{3}, {1, 2, 3}}, {{}, {4}}}, out), out.y);
}

int main() {
    detector();
    expanded();
    checked();
}
