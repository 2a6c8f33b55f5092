// The ESP32-S3's vector instructions (PIE), but for those on FFTs, complex numbers, floats and
// pins. scalar_table.cpp explains the notation. Beside the row's Code, an operand qu loads, qv
// stores, and the mnemonic gives the lanes and the pointer's step. A constant numbers a part of a
// register.
#include "isa.hpp"

namespace edgedl::xtensa {

std::vector<Form> vector_forms() {
  using C = Code;
  constexpr Core s3 = Core::esp32s3;
  // clang-format off
  return {
    {s3, "qy@21-20,15 as@7-4 si@11-8*16", {{"st.qr", 0xcd6004, C::st_qr}}},
    {s3, "~qz@21-20,15 as@7-4 si@11-8*16", {{"ld.qr", 0xcd2004, C::ld_qr}}},
    {s3, "=qz@21-20,15 qx@11-10,5", {{"mv.qr", 0x8f0004, C::mv_qr}}},
    {s3, "~qu@21-20,15 as@7-4 si@22,14-8*16", {{"ee.vld.128.ip", 0x830004, C::transfer}}},
    {s3, "~qu@21-20,15 as@7-4 at@11-8", {
      {"ee.vld.128.xp", 0x8d2004, C::transfer}, {"ee.vldbc.8.xp", 0x8d5004, C::transfer},
      {"ee.vldbc.16.xp", 0x8d4004, C::transfer}, {"ee.vldbc.32.xp", 0x8d1004, C::transfer}}},
    {s3, "~qz@21-20,15 as@7-4 si@22,14-8*8", {
      {"ee.vld.h.64.ip", 0x880004, C::vld_half, 1}, {"ee.vld.l.64.ip", 0x890004, C::vld_half}}},
    {s3, "~qz@21-20,15 as@7-4 at@11-8", {
      {"ee.ld.128.usar.xp", 0x8d0004, C::ld_usar}, {"ee.vld.h.64.xp", 0x8d6004, C::vld_half, 1},
      {"ee.vld.l.64.xp", 0x8d3004, C::vld_half}}},
    {s3, "~qu@21-20,15 as@7-4 ui@14-8*2", {{"ee.vldbc.16.ip", 0x850004, C::transfer}}},
    {s3, "~qu@21-20,15 as@7-4", {
      {"ee.vldbc.8", 0xcd3b04, C::transfer}, {"ee.vldbc.16", 0xcd7304, C::transfer},
      {"ee.vldbc.32", 0xcd7704, C::transfer}}},
    {s3, "~qu@21-20,15 as@7-4 si@22,14-8*4", {{"ee.vldbc.32.ip", 0x820004, C::transfer}}},
    {s3, "~qu@21-20,15 as@7-4 ui@14-8", {{"ee.vldbc.8.ip", 0xc50004, C::transfer}}},
    {s3, "~qm@21-20,15 ~qn@14-12 as@7-4", {{"ee.vldhbc.16.incp", 0xcc0204, C::vldhbc}}},
    {s3, "~qz@21-20,15 as@7-4 si@22,14-8*16", {{"ee.ld.128.usar.ip", 0x810004, C::ld_usar}}},
    {s3, "as@7-4 si@22,14-8*16", {
      {"ee.ld.qacc_h.l.128.ip", 0x60004, C::ld_qacc, 5}, {"ee.ld.qacc_l.l.128.ip", 0x4, C::ld_qacc},
      {"ee.ldqa.s8.128.ip", 0x110004, C::ldqa}, {"ee.ldqa.s16.128.ip", 0x10004, C::ldqa},
      {"ee.ldqa.u8.128.ip", 0x150004, C::ldqa}, {"ee.ldqa.u16.128.ip", 0x50004, C::ldqa},
      {"ee.st.qacc_h.l.128.ip", 0xd0004, C::st_qacc, 5},
      {"ee.st.qacc_l.l.128.ip", 0xc0004, C::st_qacc}}},
    {s3, "as@7-4 at@11-8", {
      {"ee.ldqa.s8.128.xp", 0x714004, C::ldqa}, {"ee.ldqa.s16.128.xp", 0x7e4004, C::ldqa},
      {"ee.ldqa.u8.128.xp", 0x704004, C::ldqa}, {"ee.ldqa.u16.128.xp", 0x7a4004, C::ldqa}}},
    {s3, "as@7-4 si@22,14-8*4", {
      {"ee.ld.qacc_h.h.32.ip", 0x1e0004, C::ld_qacc, 9},
      {"ee.ld.qacc_l.h.32.ip", 0x160004, C::ld_qacc, 4},
      {"ee.st.qacc_h.h.32.ip", 0x120004, C::st_qacc, 9},
      {"ee.st.qacc_l.h.32.ip", 0x1d0004, C::st_qacc, 4}}},
    {s3, "as@7-4 si@22,14-8*8", {
      {"ee.ld.accx.ip", 0xe0004, C::ld_accx}, {"ee.st.accx.ip", 0x20004, C::st_accx}}},
    {s3, "~qz@18-16 qx@0,15-14 as@7-4 uk@24,19 ui@13-12,23", {{"ee.ldxq.32", 0xe0700d0e, C::ldxq}}},
    {s3, "qv@21-20,15 as@7-4 si@22,14-8*16", {{"ee.vst.128.ip", 0x8a0004, C::transfer}}},
    {s3, "qv@21-20,15 as@7-4 at@11-8", {{"ee.vst.128.xp", 0x8d7004, C::transfer}}},
    {s3, "qy@21-20,15 as@7-4 si@22,14-8*8", {
      {"ee.vst.h.64.ip", 0x8b0004, C::vst_half, 1}, {"ee.vst.l.64.ip", 0x840004, C::vst_half}}},
    {s3, "qy@21-20,15 as@7-4 at@11-8", {
      {"ee.vst.h.64.xp", 0xcd0004, C::vst_half, 1}, {"ee.vst.l.64.xp", 0xcd4004, C::vst_half}}},
    {s3, "qy@22-20 qx@0,15-14 as@7-4 uk@24,19 ui@13-12,23", {{"ee.stxq.32", 0xe600000e, C::stxq}}},
    {s3, "qx@21-20,15 =ar@7-4 uk@11-10", {{"ee.movi.32.a", 0xcd7104, C::movi_a}}},
    {s3, "=qz@21-20,15 as@7-4 uk@11-10", {{"ee.movi.32.q", 0xcd3204, C::movi_q}}},
    {s3, "qm@14-12 qn@21-20,15", {
      {"ee.vunzip.8", 0xcc03a4, C::vunzip}, {"ee.vunzip.16", 0xcc0384, C::vunzip},
      {"ee.vunzip.32", 0xcc0394, C::vunzip}, {"ee.vzip.8", 0xcc03d4, C::vzip},
      {"ee.vzip.16", 0xcc03b4, C::vzip}, {"ee.vzip.32", 0xcc03c4, C::vzip}}},
    {s3, "", {{"ee.zero.accx", 0x250804, C::zero_accx}, {"ee.zero.qacc", 0x250844, C::zero_qacc}}},
    {s3, "=qz@21-20,15", {{"ee.zero.q", 0xcd7fa4, C::zero_q}}},
    {s3, "qx@21-20,15", {
      {"ee.mov.s8.qacc", 0xcd7f34, C::mov_qacc}, {"ee.mov.s16.qacc", 0xcd7f24, C::mov_qacc},
      {"ee.mov.u8.qacc", 0xcd7f74, C::mov_qacc}, {"ee.mov.u16.qacc", 0xcd7f64, C::mov_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 =qz@18-16 qx@0,15-14 qy@13-12,23", {
      {"ee.vadds.s8.ld.incp", 0xe0100c0e, C::vadds}, {"ee.vadds.s16.ld.incp", 0xe0200d0e, C::vadds},
      {"ee.vadds.s32.ld.incp", 0xe0300d0e, C::vadds}, {"ee.vmax.s8.ld.incp", 0xe0100f0e, C::vmax},
      {"ee.vmax.s16.ld.incp", 0xe0100d0e, C::vmax}, {"ee.vmax.s32.ld.incp", 0xe0100e0e, C::vmax},
      {"ee.vmin.s8.ld.incp", 0xe0200f0e, C::vmin}, {"ee.vmin.s16.ld.incp", 0xe0200e0e, C::vmin},
      {"ee.vmin.s32.ld.incp", 0xe0300e0e, C::vmin}, {"ee.vsubs.s8.ld.incp", 0xe0600d0e, C::vsubs},
      {"ee.vsubs.s16.ld.incp", 0xe0400d0e, C::vsubs},
      {"ee.vsubs.s32.ld.incp", 0xe0500d0e, C::vsubs}}},
    {s3, "qv@22-20 as@7-4 =qz@18-16 qx@0,15-14 qy@13-12,23", {
      {"ee.vadds.s8.st.incp", 0xe408020e, C::vadds}, {"ee.vadds.s16.st.incp", 0xe408000e, C::vadds},
      {"ee.vadds.s32.st.incp", 0xe408010e, C::vadds}, {"ee.vmax.s8.st.incp", 0xe508000e, C::vmax},
      {"ee.vmax.s16.st.incp", 0xe408030e, C::vmax}, {"ee.vmax.s32.st.incp", 0xe500000e, C::vmax},
      {"ee.vmin.s8.st.incp", 0xe500020e, C::vmin}, {"ee.vmin.s16.st.incp", 0xe500010e, C::vmin},
      {"ee.vmin.s32.st.incp", 0xe508010e, C::vmin}, {"ee.vsubs.s8.st.incp", 0xe808030e, C::vsubs},
      {"ee.vsubs.s16.st.incp", 0xe808010e, C::vsubs},
      {"ee.vsubs.s32.st.incp", 0xe808020e, C::vsubs}}},
    {s3, "=qz@21-20,15 qx@10-8 qy@14,12-11", {
      {"ee.vadds.s8", 0x8e0084, C::vadds}, {"ee.vadds.s16", 0x8e0064, C::vadds},
      {"ee.vadds.s32", 0x8e0074, C::vadds}, {"ee.vcmp.eq.s8", 0x8e00b4, C::vcmp_eq},
      {"ee.vcmp.eq.s16", 0x8e0094, C::vcmp_eq}, {"ee.vcmp.eq.s32", 0x8e00a4, C::vcmp_eq},
      {"ee.vcmp.gt.s8", 0x8e00e4, C::vcmp_gt}, {"ee.vcmp.gt.s16", 0x8e00c4, C::vcmp_gt},
      {"ee.vcmp.gt.s32", 0x8e00d4, C::vcmp_gt}, {"ee.vcmp.lt.s8", 0x8e2014, C::vcmp_lt},
      {"ee.vcmp.lt.s16", 0x8e00f4, C::vcmp_lt}, {"ee.vcmp.lt.s32", 0x8e2004, C::vcmp_lt},
      {"ee.vmax.s8", 0x8e2044, C::vmax}, {"ee.vmax.s16", 0x8e2024, C::vmax},
      {"ee.vmax.s32", 0x8e2034, C::vmax}, {"ee.vmin.s8", 0x8e2074, C::vmin},
      {"ee.vmin.s16", 0x8e2054, C::vmin}, {"ee.vmin.s32", 0x8e2064, C::vmin},
      {"ee.vsubs.s8", 0x8e20f4, C::vsubs}, {"ee.vsubs.s16", 0x8e20d4, C::vsubs},
      {"ee.vsubs.s32", 0x8e20e4, C::vsubs}}},
    {s3, "~qu@25-24,19 as@7-4 ~qz@18-16 qx@0,15-14 qy@13-12,23", {
      {"ee.vmul.s8.ld.incp", 0xe0400c0e, C::vmul}, {"ee.vmul.s16.ld.incp", 0xe0300f0e, C::vmul},
      {"ee.vmul.u8.ld.incp", 0xe0600c0e, C::vmul}, {"ee.vmul.u16.ld.incp", 0xe0500c0e, C::vmul}}},
    {s3, "qv@22-20 as@7-4 ~qz@18-16 qx@0,15-14 qy@13-12,23", {
      {"ee.vmul.s8.st.incp", 0xe500030e, C::vmul}, {"ee.vmul.s16.st.incp", 0xe508020e, C::vmul},
      {"ee.vmul.u8.st.incp", 0xe808000e, C::vmul}, {"ee.vmul.u16.st.incp", 0xe508030e, C::vmul}}},
    {s3, "~qz@21-20,15 qx@10-8 qy@14,12-11", {
      {"ee.vmul.s8", 0x8e2094, C::vmul}, {"ee.vmul.s16", 0x8e2084, C::vmul},
      {"ee.vmul.u8", 0x8e20b4, C::vmul}, {"ee.vmul.u16", 0x8e20a4, C::vmul}}},
    {s3, "~qu@25-24,19 as@7-4 si@27-26,11-8*16 qx@0,15-14 qy@13-12,23 qm@22-20 qn@18-16", {
      {"ee.vmulas.s8.accx.ld.ip.qup", 0x2000000e, C::vmulas_accx},
      {"ee.vmulas.s8.qacc.ld.ip.qup", 0x3000000e, C::vmulas_qacc},
      {"ee.vmulas.s16.accx.ld.ip.qup", 0xe, C::vmulas_accx},
      {"ee.vmulas.s16.qacc.ld.ip.qup", 0x1000000e, C::vmulas_qacc},
      {"ee.vmulas.u8.accx.ld.ip.qup", 0x6000000e, C::vmulas_accx},
      {"ee.vmulas.u8.qacc.ld.ip.qup", 0x7000000e, C::vmulas_qacc},
      {"ee.vmulas.u16.accx.ld.ip.qup", 0x4000000e, C::vmulas_accx},
      {"ee.vmulas.u16.qacc.ld.ip.qup", 0x5000000e, C::vmulas_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 si@27-26,11-8*16 qx@0,15-14 qy@13-12,23", {
      {"ee.vmulas.s8.accx.ld.ip", 0xf002000e, C::vmulas_accx},
      {"ee.vmulas.s8.qacc.ld.ip", 0xf003000e, C::vmulas_qacc},
      {"ee.vmulas.s16.accx.ld.ip", 0xf000000e, C::vmulas_accx},
      {"ee.vmulas.s16.qacc.ld.ip", 0xf001000e, C::vmulas_qacc},
      {"ee.vmulas.u8.accx.ld.ip", 0xf006000e, C::vmulas_accx},
      {"ee.vmulas.u8.qacc.ld.ip", 0xf007000e, C::vmulas_qacc},
      {"ee.vmulas.u16.accx.ld.ip", 0xf004000e, C::vmulas_accx},
      {"ee.vmulas.u16.qacc.ld.ip", 0xf005000e, C::vmulas_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 at@11-8 qx@0,15-14 qy@13-12,23 qm@22-20 qn@18-16", {
      {"ee.vmulas.s8.accx.ld.xp.qup", 0xb800000e, C::vmulas_accx},
      {"ee.vmulas.s8.qacc.ld.xp.qup", 0xbc00000e, C::vmulas_qacc},
      {"ee.vmulas.s16.accx.ld.xp.qup", 0xb000000e, C::vmulas_accx},
      {"ee.vmulas.s16.qacc.ld.xp.qup", 0xb400000e, C::vmulas_qacc},
      {"ee.vmulas.u8.accx.ld.xp.qup", 0xc800000e, C::vmulas_accx},
      {"ee.vmulas.u8.qacc.ld.xp.qup", 0xcc00000e, C::vmulas_qacc},
      {"ee.vmulas.u16.accx.ld.xp.qup", 0xc000000e, C::vmulas_accx},
      {"ee.vmulas.u16.qacc.ld.xp.qup", 0xc400000e, C::vmulas_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 at@11-8 qx@0,15-14 qy@13-12,23", {
      {"ee.vmulas.s8.accx.ld.xp", 0xf012000e, C::vmulas_accx},
      {"ee.vmulas.s8.qacc.ld.xp", 0xf013000e, C::vmulas_qacc},
      {"ee.vmulas.s16.accx.ld.xp", 0xf010000e, C::vmulas_accx},
      {"ee.vmulas.s16.qacc.ld.xp", 0xf011000e, C::vmulas_qacc},
      {"ee.vmulas.u8.accx.ld.xp", 0xf016000e, C::vmulas_accx},
      {"ee.vmulas.u8.qacc.ld.xp", 0xf017000e, C::vmulas_qacc},
      {"ee.vmulas.u16.accx.ld.xp", 0xf014000e, C::vmulas_accx},
      {"ee.vmulas.u16.qacc.ld.xp", 0xf015000e, C::vmulas_qacc}}},
    {s3, "qx@10-8 qy@14,12-11", {
      {"ee.vmulas.s8.accx", 0x1a00c4, C::vmulas_accx},
      {"ee.vmulas.s8.qacc", 0x1a20c4, C::vmulas_qacc},
      {"ee.vmulas.s16.accx", 0x1a0084, C::vmulas_accx},
      {"ee.vmulas.s16.qacc", 0x1a2084, C::vmulas_qacc},
      {"ee.vmulas.u8.accx", 0xa00c4, C::vmulas_accx},
      {"ee.vmulas.u8.qacc", 0xa20c4, C::vmulas_qacc},
      {"ee.vmulas.u16.accx", 0xa0084, C::vmulas_accx},
      {"ee.vmulas.u16.qacc", 0xa2084, C::vmulas_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 qx@0,15-14 qy@13-12,23 qm@22-20 qn@18-16", {
      {"ee.vmulas.s8.qacc.ldbc.incp.qup", 0xe000090e, C::vmulas_qacc},
      {"ee.vmulas.s16.qacc.ldbc.incp.qup", 0xe000080e, C::vmulas_qacc},
      {"ee.vmulas.u8.qacc.ldbc.incp.qup", 0xe0000b0e, C::vmulas_qacc},
      {"ee.vmulas.u16.qacc.ldbc.incp.qup", 0xe0000a0e, C::vmulas_qacc}}},
    {s3, "~qu@20,15,13 as@7-4 qx@10-8 qy@14,12-11", {
      {"ee.vmulas.s8.qacc.ldbc.incp", 0xa70004, C::vmulas_qacc},
      {"ee.vmulas.s16.qacc.ldbc.incp", 0x870004, C::vmulas_qacc},
      {"ee.vmulas.u8.qacc.ldbc.incp", 0xe70004, C::vmulas_qacc},
      {"ee.vmulas.u16.qacc.ldbc.incp", 0xc70004, C::vmulas_qacc}}},
    {s3, "~qu@25-24,19 as@7-4 qx@0,15-14 qy@13-12,23 uk@18-16", {
      {"ee.vsmulas.s16.qacc.ld.incp", 0xe0700c0e, C::vsmulas}}},
    {s3, "qx@10-8 qy@14,12-11 uk@21-20,15", {{"ee.vsmulas.s16.qacc", 0x8e20c4, C::vsmulas}}},
    {s3, "~qu@25-24,19 as@7-4 qx@0,15-14 qy@13-12,23 uk@18-16,20", {
      {"ee.vsmulas.s8.qacc.ld.incp", 0xe0200c0e, C::vsmulas}}},
    {s3, "qx@10-8 qy@14,12-11 uk@21-20,15,4", {{"ee.vsmulas.s8.qacc", 0x8e0044, C::vsmulas}}},
    {s3, "=qz@21-20,15 as@7-4 uk@10", {
      {"ee.srcmb.s8.qacc", 0xcd7a04, C::srcmb}, {"ee.srcmb.s16.qacc", 0xcd7204, C::srcmb}}},
    {s3, "=ar@11-8 as@7-4 uk@14", {{"ee.srs.accx", 0x7e1004, C::srs_accx}}},
    {s3, "+qz@21-20,15 as@11-8 at@7-4", {
      {"ee.vrelu.s8", 0xcd5004, C::vrelu}, {"ee.vrelu.s16", 0xcd1004, C::vrelu}}},
    {s3, "~qz@21-20,15 qx@10-8 qy@14,12-11 at@7-4", {
      {"ee.vprelu.s8", 0x8c2004, C::vprelu}, {"ee.vprelu.s16", 0x8c0004, C::vprelu}}},
    {s3, "=qz@21-20,15 qx@7-6,4 qy@11-10,5", {
      {"ee.andq", 0xcd3004, C::andq}, {"ee.orq", 0xcd7004, C::orq},
      {"ee.xorq", 0xcd3104, C::xorq}}},
    {s3, "=qz@21-20,15 qx@7-6,4", {{"ee.notq", 0xcd7f04, C::notq}}},
    {s3, "qn@21-20,15 qm@14-12 uk@7-4", {
      {"ee.slci.2q", 0xcc0604, C::slci}, {"ee.srci.2q", 0xcc0a04, C::srci}}},
    {s3, "qn@21-20,15 qm@14-12 as@7-4 at@11-8", {
      {"ee.slcxxp.2q", 0x860004, C::slcxxp}, {"ee.srcxxp.2q", 0xc60004, C::srcxxp}}},
    {s3, "qm@14-12 qn@21-20,15 as@7-4", {{"ee.srcq.128.st.incp", 0xcc0e04, C::srcq_st}}},
    {s3, "~qu@18-16 as@7-4 si@25-24,19,13-12,23,9-8*16 qm@0,15-14 qn@22-20", {
      {"ee.src.q.ld.ip", 0xe000000e, C::transfer}}},
    {s3, "~qu@18-16 as@7-4 at@11-8 qm@0,15-14 qn@22-20", {
      {"ee.src.q.ld.xp", 0xe800000e, C::transfer}}},
    {s3, "=qz@6-4 qm@14-12 qn@21-20,15", {
      {"ee.src.q", 0xcc0304, C::src_q}, {"ee.src.q.qup", 0xcc0704, C::src_q_qup}}},
    {s3, "=qz@6-4 qx@21-20,15", {{"ee.vsl.32", 0xcd3f04, C::vsl}, {"ee.vsr.32", 0xcd3f84, C::vsr}}},
    {s3, "=ar@15-12", {
      {"rur.accx_0", 0xe30000, C::rur_accx}, {"rur.accx_1", 0xe30010, C::rur_accx, 1},
      {"rur.qacc_h_0", 0xe30020, C::rur_qacc, 5}, {"rur.qacc_h_1", 0xe30030, C::rur_qacc, 6},
      {"rur.qacc_h_2", 0xe30040, C::rur_qacc, 7}, {"rur.qacc_h_3", 0xe30050, C::rur_qacc, 8},
      {"rur.qacc_h_4", 0xe30060, C::rur_qacc, 9}, {"rur.qacc_l_0", 0xe30070, C::rur_qacc},
      {"rur.qacc_l_1", 0xe30080, C::rur_qacc, 1}, {"rur.qacc_l_2", 0xe30090, C::rur_qacc, 2},
      {"rur.qacc_l_3", 0xe300a0, C::rur_qacc, 3}, {"rur.qacc_l_4", 0xe300b0, C::rur_qacc, 4},
      {"rur.sar_byte", 0xe300d0, C::rur_sar_byte}}},
    {s3, "at@7-4", {
      {"wur.accx_0", 0xf30000, C::wur_accx}, {"wur.accx_1", 0xf30100, C::wur_accx, 1},
      {"wur.qacc_h_0", 0xf30200, C::wur_qacc, 5}, {"wur.qacc_h_1", 0xf30300, C::wur_qacc, 6},
      {"wur.qacc_h_2", 0xf30400, C::wur_qacc, 7}, {"wur.qacc_h_3", 0xf30500, C::wur_qacc, 8},
      {"wur.qacc_h_4", 0xf30600, C::wur_qacc, 9}, {"wur.qacc_l_0", 0xf30700, C::wur_qacc},
      {"wur.qacc_l_1", 0xf30800, C::wur_qacc, 1}, {"wur.qacc_l_2", 0xf30900, C::wur_qacc, 2},
      {"wur.qacc_l_3", 0xf30a00, C::wur_qacc, 3}, {"wur.qacc_l_4", 0xf30b00, C::wur_qacc, 4},
      {"wur.sar_byte", 0xf30d00, C::wur_sar_byte}}},
  };
  // clang-format on
}

}  // namespace edgedl::xtensa
