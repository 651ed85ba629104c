//! The `#[kernel]` attribute, which `rollcage-kernels` re-exports.

use proc_macro::TokenStream;
use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Expr, Item, Token, parse_macro_input, parse_quote};

/// Marks a function, or each function of an `impl` or trait, as code that runs over lanes.
///
/// The instruction set is chosen once a stage, and only code that is inlined under that choice is
/// compiled for it. This forces the marked functions inline, together with the closures that they
/// pass as arguments. A function opts out with an `#[inline]` attribute of its own. Builds with
/// debug assertions inline nothing, so that a debugger can step through the code.
#[proc_macro_attribute]
pub fn kernel(_arguments: TokenStream, item: TokenStream) -> TokenStream {
    let mut item = parse_macro_input!(item as Item);
    ForceInline.visit_item_mut(&mut item);
    item.into_token_stream().into()
}

struct ForceInline;

fn mark(attributes: &mut Vec<Attribute>) {
    if !attributes.iter().any(|attribute| attribute.path().is_ident("inline")) {
        attributes.push(parse_quote!(#[cfg_attr(not(debug_assertions), inline(always))]));
    }
}

/// Stable Rust allows an attribute on a closure only where the closure is an argument.
fn mark_closures(arguments: &mut Punctuated<Expr, Token![,]>) {
    for argument in arguments {
        if let Expr::Closure(closure) = argument {
            mark(&mut closure.attrs);
        }
    }
}

impl VisitMut for ForceInline {
    fn visit_item_fn_mut(&mut self, function: &mut syn::ItemFn) {
        mark(&mut function.attrs);
        visit_mut::visit_item_fn_mut(self, function);
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        mark(&mut function.attrs);
        visit_mut::visit_impl_item_fn_mut(self, function);
    }

    fn visit_trait_item_fn_mut(&mut self, function: &mut syn::TraitItemFn) {
        if function.default.is_some() {
            mark(&mut function.attrs);
        }
        visit_mut::visit_trait_item_fn_mut(self, function);
    }

    fn visit_expr_call_mut(&mut self, call: &mut syn::ExprCall) {
        mark_closures(&mut call.args);
        visit_mut::visit_expr_call_mut(self, call);
    }

    fn visit_expr_method_call_mut(&mut self, call: &mut syn::ExprMethodCall) {
        mark_closures(&mut call.args);
        visit_mut::visit_expr_method_call_mut(self, call);
    }
}
