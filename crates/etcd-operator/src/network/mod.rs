//! How the operator reaches Pods and Services.

mod port_forward;
mod route;

pub use self::{
    port_forward::PortForward,
    route::{Direct, Network, Route},
};
