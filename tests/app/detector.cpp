// Calls the headers that test_header_counts.py writes.

#include "checked_ncnn.hpp"
#include "expanded_ncnn.hpp"
#include "printing.hpp"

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
    expanded();
    checked();
}
