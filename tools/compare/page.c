/* The comparison as one HTML page, which needs no script and no other file. */
#include "compare/compare.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char head[] = "<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
                           "<meta name=viewport content='width=device-width,initial-scale=1'>\n"
                           "<meta http-equiv=Content-Security-Policy content=\"default-src "
                           "'none';style-src 'unsafe-inline'\">\n";

/* Classes m0... colour the machines, and s0... the stages by rank, through --c. */
static const char style[] =
    "<style>\n"
    ":root{color-scheme:light dark;--paper:#fff;--card:#f5f6f8;--ink:#1c2128;--dim:#59636e;\n"
    " --rule:#d9dee4;--bad:#c0262d}\n"
    ".m0{--c:#0b6fb8}.m1{--c:#c8500a}.m2{--c:#08805c}.m3{--c:#a8478b}\n"
    ".m4{--c:#8a6d00}.m5{--c:#6a55c9}.m6{--c:#0a7f8f}.m7{--c:#666}\n"
    "@media(prefers-color-scheme:dark){\n"
    " :root{--paper:#14171c;--card:#1e232b;--ink:#e4e8ee;--dim:#9aa5b1;--rule:#343c47;\n"
    "  --bad:#ff8585}\n"
    " .m0{--c:#5cb3f5}.m1{--c:#ff9a52}.m2{--c:#43c99c}.m3{--c:#e58fc9}\n"
    " .m4{--c:#dcc04a}.m5{--c:#ab9cf5}.m6{--c:#52cbdb}.m7{--c:#aaa}}\n"
    ".s0,.s11,.s15{--c:#9aa3ad}.s1,.s12{--c:#4e79a7}.s2,.s13{--c:#9cc3e4}.s3{--c:#9c755f}\n"
    ".s4{--c:#e15759}.s5,.s14{--c:#f28e2b}.s6{--c:#edc948}.s7{--c:#59a14f}.s8{--c:#b07aa1}\n"
    ".s9{--c:#e7b1d3}.s10{--c:#5fb3ac}\n"
    "*{box-sizing:border-box}\n"
    "body{margin:0 auto;padding:2rem 1rem 4rem;max-width:66rem;background:var(--paper);\n"
    " color:var(--ink);font:15px/1.5 system-ui,sans-serif;overflow-wrap:anywhere}\n"
    "h1{font-size:1.7rem;line-height:1.25;margin:0 0 1rem}\n"
    "h2{font-size:1.2rem;margin:2.5rem 0 .2rem}\n"
    "h3{font-size:1rem;margin:0 0 .5rem}\n"
    "p{margin:.3rem 0 .8rem}\n"
    ".dim,dt,small,thead{color:var(--dim)}\n"
    ".bad{color:var(--bad);font-weight:600}\n"
    ".tag{display:inline-block;width:1.5em;border-radius:4px;background:var(--c);\n"
    " color:var(--paper);text-align:center}\n"
    ".grid{display:grid;gap:.8rem;\n"
    " grid-template-columns:repeat(auto-fill,minmax(min(19rem,100%),1fr))}\n"
    ".machines{grid-template-columns:repeat(auto-fit,minmax(min(19rem,100%),1fr))}\n"
    "section,figure,details{margin:0;padding:.8rem;border-radius:8px;background:var(--card)}\n"
    "details{margin:.5rem 0}\n"
    "summary{cursor:pointer}\n"
    "summary,figcaption{font-weight:600}\n"
    "dl{display:grid;grid-template-columns:5.5rem 1fr;margin:0;font-size:.9rem}\n"
    "dd{margin:0}\n"
    "svg{display:block;width:100%;overflow:visible}\n"
    "text{fill:var(--dim);font-size:11px}\n"
    "line{stroke:var(--rule)}\n"
    "line.one{stroke:var(--dim)}\n"
    "circle,rect{fill:var(--c)}\n"
    "polyline,line.span{fill:none;stroke:var(--c);stroke-width:2}\n"
    ".ratios{display:grid;grid-template-columns:fit-content(38%) 1fr auto;font-size:.9rem}\n"
    ".ratios>*{padding:0 .5rem}\n"
    ".ratios>:is(:nth-child(6n+4),:nth-child(6n+5),:nth-child(6n)){background:var(--paper)}\n"
    ".ratios b{display:block;color:var(--c);text-align:right;white-space:nowrap}\n"
    ".ratios svg{height:100%;min-height:22px}\n"
    ".bars{display:grid;grid-template-columns:1.5em 1fr 5.5rem;gap:.2rem .5rem;\n"
    " align-items:center;margin-top:.3rem;font-weight:400;font-size:.9rem;text-align:right}\n"
    ".key{white-space:nowrap;display:inline-block;margin-right:.9rem}\n"
    "i{display:inline-block;width:.75em;height:.75em;margin-right:.35em;background:var(--c)}\n"
    ".scroll{overflow-x:auto;margin-top:.6rem}\n"
    "table{width:100%;border-collapse:collapse;font-size:.9rem;overflow-wrap:normal;\n"
    " font-variant-numeric:tabular-nums}\n"
    "th,td{padding:.2rem .4rem;border-bottom:1px solid var(--rule);text-align:right;\n"
    " white-space:nowrap}\n"
    "th:first-child{position:sticky;left:0;min-width:7rem;background:var(--paper);\n"
    " text-align:left;white-space:normal}\n"
    "details th:first-child{background:var(--card)}\n"
    "tbody th{font-weight:400}\n"
    "th small{display:block}\n"
    "td.share{width:8rem;--tint:color-mix(in srgb,var(--c) 28%,transparent);\n"
    " background:linear-gradient(var(--tint),var(--tint)) 0/var(--w) 1.3em no-repeat;\n"
    " background-origin:content-box}\n"
    "@media(max-width:30rem){table{font-size:.8rem}}\n"
    "</style>\n";

void write_text(output *out, const char *before, const char *text, const char *after) {
    write_output(out, before, strlen(before));
    for (; *text; text++) {
        if (strchr("&<>\"'", *text)) {
            print_output(out, "&#%d;", *text);
        } else {
            write_output(out, text, 1);
        }
    }
    write_output(out, after, strlen(after));
}

static void write_markup(output *out, const char *markup) {
    write_text(out, markup, "", "");
}

void write_tag(output *out, int m) {
    print_output(out, "<b class='tag m%d'>%c</b>", m, machine_letter(m));
}

static void write_key(output *out, const comparison *c) {
    write_markup(out, "<p>");
    for (int m = 0; m < c->count; m++) {
        write_tag(out, m);
        write_text(out, " ", c->machines[m].device, " &ensp; ");
    }
    write_markup(out, "</p>\n");
}

static void write_machines(output *out, const comparison *c) {
    write_markup(out, "<div class='grid machines'>\n");
    for (int m = 0; m < c->count; m++) {
        write_markup(out, "<section><h3>");
        write_tag(out, m);
        write_text(out, " ", c->machines[m].device, "</h3><dl>\n");
        const char *title = nullptr;
        json_t *fact = nullptr;
        json_object_foreach(c->machines[m].facts, title, fact) {
            bool alarming = c->machines[m].failed && strcmp(title, "cases") == 0;
            write_text(out, "<dt>", title, "</dt>");
            write_text(out, alarming ? "<dd class=bad>" : "<dd>", json_string_value(fact),
                       "</dd>\n");
        }
        write_markup(out, "</dl></section>\n");
    }
    write_markup(out, "</div>\n");
}

static void write_time(output *out, const row *r, int m) {
    const cell *c = &r->cells[m];
    write_text(out,
               c->failure  ? "<td class=bad>"
               : c->result ? "<td>"
                           : "<td class=dim>",
               c->result || r->series ? time_figure(c).text : "-", "</td>");
    if (m > 0) {
        write_text(out, "<td><b>", ratio_figure(r, m).text, "</b></td>");
    }
}

static void write_share(output *out, const cell *c, int m) {
    if (*bound_name(c)) {
        print_output(out, "<td class='share m%d' style='--w:%.0f%%'>%s <small>%s</small></td>", m,
                     100 * fmin(c->floor.seconds / c->seconds, 1), share_figure(c).text,
                     bound_name(c));
    } else {
        write_markup(out, "<td></td>");
    }
}

/* Shares come last, so that a narrow screen shows the times and ratios without scrolling. */
static void write_row(output *out, const comparison *c, const row *r, bool shares) {
    write_text(out, "<tr><th>", r->name, "");
    for (int m = 0; m < c->count; m++) {
        if (remark(r, m)) {
            print_output(out, "<small%s>%c: ", r->cells[m].failure ? " class=bad" : "",
                         machine_letter(m));
            write_text(out, "", remark(r, m), "</small>");
        }
    }
    write_markup(out, "</th>");
    for (int m = 0; m < c->count; m++) {
        write_time(out, r, m);
    }
    for (int m = 0; shares && m < c->count; m++) {
        write_share(out, &r->cells[m], m);
    }
    write_markup(out, "</tr>\n");
}

static void write_table(output *out, const comparison *c, const table *t, const char *title,
                        bool shares) {
    if (t->count == 0) {
        return;
    }
    write_text(out, "<div class=scroll><table><thead><tr><th>", title, "</th>");
    for (int m = 0; m < c->count; m++) {
        write_markup(out, "<th>");
        write_tag(out, m);
        write_markup(out, m > 0 ? " ms</th><th>ratio</th>" : " ms</th>");
    }
    for (int m = 0; shares && m < c->count; m++) {
        write_markup(out, "<th>");
        write_tag(out, m);
        write_markup(out, " share</th>");
    }
    write_markup(out, "</tr></thead><tbody>\n");
    for (size_t i = 0; i < t->count; i++) {
        write_row(out, c, &t->rows[i], shares);
    }
    write_markup(out, "</tbody></table></div>\n");
}

static void write_speeds(output *out, const comparison *c) {
    write_markup(out, "<h2>Speed beside A</h2>\n");
    for (int m = 1; m < c->count; m++) {
        char *sentence = verdict(c, m);
        write_text(out, "<p>", sentence, "</p>\n");
        free(sentence);
    }
    plot_ratios(out, c);
}

static void write_curves(output *out, const comparison *c) {
    bool begun = false;
    for (size_t i = 0, length = 0; i < c->cases.count; i += length) {
        length = series_length(&c->cases, i);
        if (!has_curve(c, &c->cases.rows[i], length)) {
            continue;
        }
        if (!begun) {
            write_markup(out, "<h2>Time against order</h2>\n<p class=dim>Both axes are "
                              "logarithmic. Lower is faster.</p>\n");
            write_key(out, c);
            write_markup(out, "<div class=grid>\n");
            begun = true;
        }
        plot_times(out, c, &c->cases.rows[i], length);
    }
    write_markup(out, begun ? "</div>\n" : "");
}

static void write_stage_key(output *out, const table *cases) {
    const char *names[STAGE_RANKS + 1] = {};
    for (size_t i = 0; i < cases->count; i++) {
        const table *stages = &cases->rows[i].stages;
        for (size_t j = 0; j < stages->count; j++) {
            names[stages->rows[j].rank] = stages->rows[j].name;
        }
    }
    write_markup(out, "<p>");
    for (int rank = 0; rank < STAGE_RANKS; rank++) {
        if (names[rank]) {
            print_output(out, "<span class=key><i class=s%d></i>", rank);
            write_text(out, "", names[rank], "</span>");
        }
    }
    write_markup(out, "</p>\n");
}

static void write_profiles(output *out, const comparison *c) {
    bool begun = false;
    for (const row *r = c->cases.rows; r < c->cases.rows + c->cases.count; r++) {
        if (r->stages.count + r->operators.count == 0) {
            continue;
        }
        if (!begun) {
            write_markup(out, "<h2>Stages and operators</h2>\n<p class=dim>From one more run, "
                              "which profiling slows a little. Each bar shows how its own total "
                              "divides. Open a case for its figures.</p>\n");
            write_stage_key(out, &c->cases);
            begun = true;
        }
        write_text(out, "<details><summary>", r->name, "");
        plot_stages(out, c, r);
        write_markup(out, "</summary>\n");
        write_table(out, c, &r->stages, "Stage", true);
        write_table(out, c, &r->operators, "Operator", false);
        write_markup(out, "</details>\n");
    }
}

void write_page(output *out, const comparison *c) {
    write_markup(out, head);
    for (int m = 0; m < c->count; m++) {
        write_text(out, m == 0 ? "<title>Eigenport: " : " | ", c->machines[m].device, "");
    }
    write_markup(out, "</title>\n");
    write_markup(out, style);
    print_output(out, "<h1>Eigenport benchmarks</h1>\n<p class=dim>The symmetric eigenproblem A x "
                      "= λ B x, its operators and sparse solvers. Types s and d are real single "
                      "and double precision; c and z are complex.</p>\n");
    write_machines(out, c);
    if (c->count > 1) {
        write_speeds(out, c);
    }
    write_curves(out, c);
    write_profiles(out, c);
    write_text(out, "<h2>Every case</h2>\n<p class=dim>", ratio_legend, " ");
    write_text(out, "", share_legend, "</p>\n");
    write_key(out, c);
    write_table(out, c, &c->cases, "Case", true);
    write_markup(out, "</html>\n");
}
